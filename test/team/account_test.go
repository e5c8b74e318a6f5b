package team

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/idp"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func sdkTools(t *testing.T, session *mcp.ClientSession) string {
	t.Helper()
	var names []string
	for tool, err := range session.Tools(harness.Context(t), nil) {
		expect.Must(t, err)
		names = append(names, tool.Name)
	}
	return strings.Join(names, " ")
}

func TestTwoUsersSignInAndReachOneServerWithTheirOwnTokens(t *testing.T) {
	eras(t, func(t *testing.T, era string) {
		c := newCompany(t, era)
		ana, bob := c.hire("ana", "sales"), c.hire("bob", "sales")
		announce := func(to chan<- struct{}) func(context.Context, *mcp.ToolListChangedRequest) {
			return func(context.Context, *mcp.ToolListChangedRequest) { to <- struct{}{} }
		}

		// Ana's host can open URLs.
		links, anaHears := make(chan string, 8), make(chan struct{}, 8)
		anas, anasToken := ana.signIn(era, &mcp.ClientOptions{
			Capabilities:           &mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapabilities{URL: &mcp.URLElicitationCapabilities{}}},
			ToolListChangedHandler: announce(anaHears),
			ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				links <- r.Params.URL
				return &mcp.ElicitResult{Action: "accept"}, nil
			},
		})
		expect.Equal(t, "Ana's tools before", sdkTools(t, anas), "crm__connect")
		results := make(chan *mcp.CallToolResult, 1)
		go func() {
			result, err := anas.CallTool(t.Context(), &mcp.CallToolParams{Name: "crm__connect"})
			if err != nil {
				result = &mcp.CallToolResult{}
				result.SetError(err)
			}
			results <- result
		}()
		link := harness.Receive(t, "the URL elicitation", links)
		expect.Mentions(t, "the link", link, c.proxy.URL+"/connect/crm")
		expect.Omits(t, "the link", link, "id-ana", "=ana", anasToken)
		ana.link(link)
		if result := harness.Receive(t, "the end of the call", results); result.IsError {
			t.Fatalf("the call failed: %v", result.Content[0])
		}
		harness.Receive(t, "Ana's change notice", anaHears)
		expect.Equal(t, "Ana's tools", sdkTools(t, anas), "crm__who")

		// Bob's cannot, and Ana's account is of no use to him.
		bobHears := make(chan struct{}, 8)
		bobs, bobsToken := bob.signIn(era, &mcp.ClientOptions{ToolListChangedHandler: announce(bobHears)})
		expect.Equal(t, "Bob's tools before", sdkTools(t, bobs), "crm__connect")
		refused, err := bobs.CallTool(harness.Context(t), &mcp.CallToolParams{Name: "crm__who"})
		expect.Must(t, err)
		expect.Equal(t, "whether Bob's call failed", refused.IsError, true)
		bob.link(linkInText.FindString(refused.Content[0].(*mcp.TextContent).Text))
		harness.Receive(t, "Bob's change notice", bobHears)
		expect.Equal(t, "Bob's tools", sdkTools(t, bobs), "crm__who")
		for range 2 {
			expect.Equal(t, "Ana's account", sdkCall(t, anas, "crm__who"), "ana-at-crm")
			expect.Equal(t, "Bob's account", sdkCall(t, bobs, "crm__who"), "bob-at-crm")
		}

		secrets, traffic := c.crm.seen()
		expect.Omits(t, "what the vendor was sent", traffic, anasToken, bobsToken)
		secrets = append(secrets, anasToken, bobsToken)
		unreadable(t, c.proxy, secrets)
		_, _ = anas.Close(), bobs.Close()
		expect.Must(t, c.proxy.Process.Kill())
		c.proxy.Wait()
		c.proxy = c.proxy.Serve()
		for _, p := range []*person{ana, bob} {
			session, _ := p.signIn(era, nil)
			expect.Equal(t, "the account after a restart", sdkCall(t, session, "crm__who"), p.Name+"-at-crm")
		}
		expect.Equal(t, "accounts with tokens", c.crm.granted(), "ana-at-crm bob-at-crm")
		expect.Equal(t, "links in the trail", linksInTrail(c.proxy), "ana ok, bob ok")
	})
}

func linksInTrail(proxy *harness.Proxy) string {
	var links []string
	for _, entry := range proxy.Trail() {
		if entry.Get("method").Text() == "account/link" {
			links = append(links, entry.Get("user").Text()+" "+entry.Get("outcome").Text())
		}
	}
	return strings.Join(links, ", ")
}

// unreadable looks for secrets in the log and in every file of the data folder.
func unreadable(t *testing.T, proxy *harness.Proxy, secrets []string) {
	t.Helper()
	var forms []string
	for _, secret := range secrets {
		forms = append(forms, secret, hex.EncodeToString([]byte(secret)))
		for shift := range 3 {
			forms = append(forms, base64.RawURLEncoding.EncodeToString([]byte(secret[len(secret)-21-shift:len(secret)-shift])))
		}
	}
	expect.Omits(t, "the log", proxy.Log.String(), forms...)
	expect.Must(t, filepath.WalkDir(proxy.Data, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			content, _ := os.ReadFile(path) // a file may have gone meanwhile
			expect.Omits(t, path, string(content), forms...)
		}
		return err
	}))
}

func TestACallGoesOnOnceItsUserHasLinked(t *testing.T) {
	eras(t, func(t *testing.T, era string) {
		c := newCompany(t, map[string]string{legacy: modern, modern: legacy}[era])
		ana := c.hire("ana", "sales")
		links, actions := make(chan string, 2), make(chan wire.JSON, 2)
		h := enter(t, c.proxy, "/mcp", &peer.Host{
			Revision: era, Key: c.provider.Token(ana.User, nil), Capabilities: peer.Interactive,
			Answer: func(_ context.Context, method string, params wire.JSON) (wire.JSON, error) {
				if method != wire.Elicit {
					return `{"roots":[]}`, nil
				}
				links <- params.Get("url").Text()
				return `{"action":` + <-actions + `}`, nil
			},
		})
		actions <- `"decline"`
		declined := h.call("crm__who")
		expect.Mentions(t, "the error after a no", declined, harness.Receive(t, "the question", links))

		actions <- `"accept"`
		texts := make(chan string, 1)
		go func() {
			result, _ := h.Call(t.Context(), "crm__who", "") // an error leaves no text
			texts <- peer.TextOf(result)
		}()
		ana.link(harness.Receive(t, "the question", links))
		expect.Equal(t, "the call's answer", harness.Receive(t, "the answer", texts), "ana-at-crm")
		expect.Equal(t, "calls that the server got", c.crm.Received(wire.CallTool), 1)
		if era == legacy {
			h.await(wire.ElicitationComplete, 1)
		}
	})
}

func TestAnAccountBelongsToTheSubjectAndNotTheName(t *testing.T) {
	t.Parallel()
	c := newCompany(t, modern)
	ana := c.hire("ana", "sales")
	ana.link(c.proxy.URL + "/connect/crm")
	c.config["auth"].(object)["keys"] = []object{member("ana", "sales")}
	reload(t, c.proxy, c.config)
	with := func(key string) *host { return enter(t, c.proxy, "/mcp", &peer.Host{Revision: modern, Key: key}) }
	expect.Equal(t, "under a new name", with(c.provider.Token(ana.User, idp.Claims{"preferred_username": "anna"})).call("crm__who"), "ana-at-crm")
	expect.Equal(t, "a namesake's tools", with(c.provider.Token(ana.User, idp.Claims{"sub": "another"})).list(wire.Tools), "crm__connect")
	expect.Equal(t, "the tools of a key with her name", with(keyOf("ana")).list(wire.Tools), "crm__connect")
	with(c.provider.Token(ana.User, idp.Claims{"groups": []string{"hr"}})).unknownTools("crm__who", "crm__connect")
}

func TestAUserWhoseGrantIsRevokedIsAskedToLinkAgain(t *testing.T) {
	eras(t, func(t *testing.T, era string) {
		c := newCompany(t, era)
		ana, bob := c.hire("ana", "sales"), c.hire("bob", "sales")
		for _, p := range []*person{ana, bob} {
			p.link(p.invitation())
			expect.Equal(t, "the account", p.host().call("crm__who"), p.Name+"-at-crm")
		}
		c.crm.revoke("ana-at-crm")
		refusal := ana.host().call("crm__who")
		expect.Mentions(t, "Ana's call", refusal, "/connect/crm")
		expect.Equal(t, "Bob's account", bob.host().call("crm__who"), "bob-at-crm")
		ana.link(linkInText.FindString(refusal))
		expect.Equal(t, "Ana's account", ana.host().call("crm__who"), "ana-at-crm")
	})
}
