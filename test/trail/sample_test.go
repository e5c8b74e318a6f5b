package trail

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/store/storetest"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// These belong to the sample, which is never made anew. Its README says what it holds.
const (
	sample           = "testdata/v1"
	sampleSigner     = "ed25519:35bc2a7930b3fb42ff58c46a2e6f13a39e515cd01adeca2b8900558c55882e53"
	sampleCheckpoint = "patchbay1.checkpoint.20261226T125358Z-4d4120c43312.2.37.f0616551d49af78fe6770092e93ae9de375cfa4c80d1093d52cf1dd3ede17d17.1798289642065640.56c81cd2d61db9ef5698642bf5fbc438a7313a5579c139d580e98c35723c066b1d69a5c07daca22de9b1907ee4ef6ca50567c4b55412e13df4f30331ab14c50c"
	sampleClusterKey = "the-cluster-key-of-the-sample"
	// sampleEcho is a call of shop__echo with {}, and sampleDigest that of its result.
	sampleEcho   = "3b952efa48a1ff96de1ed90d"
	sampleDigest = "hmac-sha256:e4578ea857e60d57c66f51fd642d5e2f41a4493b78c2a4db5961ec0ffef9febb"

	keyOfAna   = "pbk_WFN4ZNYL2JV4UBTNR5BTY2GZC3"
	keyOfBo    = "pbk_M7LRAAMDKNQRV46ZGEGOVUJB55"
	revokedKey = "pbk_TUZCVTBPCCZHEFRCMHG7F32FZ7"
	expiredKey = "pbk_DT4VJVI2ZHVLC4XEHLKOOXSR7T"
)

func TestADataFolderOfFormat1OpensWhole(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.restore()
	verify(t, s.Site, 0, []string{"--json", "--key", sampleSigner, "--checkpoint", sampleCheckpoint}, `"chains":12,`, `"records":96,`, `"unsigned":0,`)
	s.listsTheSample(0)
	added := s.servesTheSample()
	verify(t, s.Site, 0, []string{"--json", "--key", sampleSigner, "--checkpoint", sampleCheckpoint}, `"chains":13,`)
	expect.Equal(t, "the digest of the same result", added.Get("result_digest").Text(), sampleDigest)
	for _, name := range []string{"keys/seal.key", "keys/accounts.key"} {
		expect.Equal(t, name, contentOf(t, s.Data, name), contentOf(t, sample, "data", name))
	}

	s.config["audit"] = harness.Map{"retention": century, "sinks": []string{"stdout"}}
	s.Configure(s.config)
	ctx, kill := context.WithCancel(t.Context())
	sink, serve := &harness.Output{}, s.Command(ctx, "serve", "--listen", "127.0.0.1:0")
	serve.Stdout = sink
	expect.Must(t, serve.Start())
	defer func() { kill(); _ = serve.Wait() }()
	harness.Eventually(t, "the sink has the new call", func() bool { return strings.Contains(sink.String(), added.Get("id").Text()) })
	expect.Omits(t, "what the sink got after its stored position", sink.String(), sampleEcho)
}

func TestADatabaseOfFormat1OpensWhole(t *testing.T) {
	t.Parallel()
	postgres := storetest.Start(t)
	_, err := postgres.Exec(postgres.URL, contentOf(t, sample, "postgres.sql"))
	expect.Must(t, err)
	s := newScene(t)
	s.config["store"], s.config["cluster"] = harness.Map{"url": postgres.URL}, harness.Map{"keys": []string{sampleClusterKey}}
	s.Configure(s.config)
	verify(t, s.Site, 0, []string{"--json", "--checkpoint", sampleCheckpoint}, sampleSigner, `"chains":14,`, `"records":118,`, `"unsigned":0,`)
	s.listsTheSample(2) // the move, and the replica's call
	s.servesTheSample()
	verify(t, s.Site, 0, []string{"--json", "--checkpoint", sampleCheckpoint}, `"chains":15,`)
}

func contentOf(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	expect.Must(t, err)
	return string(content)
}

// restore copies the sample's data folder, and gives it back the modes that Git does not keep.
func (s scene) restore() {
	expect.Must(s.t, os.CopyFS(s.Data, os.DirFS(sample+"/data")))
	expect.Must(s.t, filepath.WalkDir(s.Data, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		} else if entry.IsDir() {
			return os.Chmod(path, 0o700)
		}
		return os.Chmod(path, 0o600)
	}))
}

// listsTheSample expects every member that version 1 listed, and so many later entries in the trail.
func (s scene) listsTheSample(later int) {
	for command, flags := range map[string][]string{"audit": {"--limit", "0"}, "keys": nil, "pins": nil, "approvals": {"--all"}} {
		want := strings.Split(strings.TrimSpace(contentOf(s.t, sample, "listed", command+".jsonl")), "\n")
		got := strings.Split(strings.TrimSpace(s.output(append([]string{command, "list", "--json"}, flags...)...)), "\n")
		if command == "audit" {
			got = got[:max(len(got)-later, 0)]
		}
		if len(got) != len(want) {
			s.t.Fatalf("%s list has %d lines of the sample's %d:\n%s", command, len(got), len(want), strings.Join(got, "\n"))
		}
		for i, line := range want {
			for _, member := range wire.JSON(line).Object() {
				if now := wire.JSON(got[i]).Get(member.Name); now != member.Value {
					s.t.Errorf("%s list, line %d: %s is %s, and was %s", command, i+1, member.Name, now, member.Value)
				}
			}
		}
	}
}

// servesTheSample uses each thing that is stored, and returns the trail's entry of a new call like sampleEcho.
func (s scene) servesTheSample() (added wire.JSON) {
	t, before := s.t, len(s.Trail())
	proxy := s.Serve()
	for key, why := range map[string]string{revokedKey: "revoked", expiredKey: "expired"} {
		err := (&peer.Host{Revision: wire.LatestLegacy, Key: key}).Dial(harness.Context(t), "http", proxy.URL+"/mcp")
		if err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("the %s key: %v", why, err)
		}
	}
	ana := proxy.Connect("http", &peer.Host{Revision: wire.Modern, Key: keyOfAna})
	expect.Equal(t, "a pinned tool", s.call(ana, "shop__echo", `{}`), `{}`)
	expect.Equal(t, "an accepted tool", s.call(ana, "shop__find", `{}`), `{}`)
	expect.Says(t, s.call(ana, "shop__note", `{}`), "is held")
	expect.Equal(t, "an approved call", s.call(ana, "shop__refund", `{"order":1}`), `{"order":1}`)
	expect.Says(t, s.call(ana, "shop__refund", `{"order":2}`), "bo denied", "not during the freeze")
	expect.Equal(t, "the shared token", s.call(ana, "crm__who", `{}`), "Bearer good-shared")
	expect.Equal(t, "Ana's token, which had expired", s.call(ana, "mail__who", `{}`), "Bearer good-refreshed")
	expect.Equal(t, "the client for a new link, though the vendor registers none", s.beginLink(proxy, keyOfBo).Get("client_id"), "sample-client")
	if proxy.Process.Signal(syscall.SIGTERM) != nil {
		_ = proxy.Process.Kill()
	}
	proxy.Wait()

	for _, entry := range s.Trail()[before:] {
		if strings.HasPrefix(entry.Get("method").Text(), "pin/") {
			t.Errorf("a stored pin was not known: %s", entry)
		} else if entry.Get("name").Text() == "echo" {
			added = entry
		}
	}
	if added.Get("user").Text() != "ana" {
		t.Fatalf("the trail has %q for Ana's new call", added)
	}
	return added
}
