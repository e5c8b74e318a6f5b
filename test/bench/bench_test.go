package main

import (
	"context"
	"errors"
	"io"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// TestMain lets the test binary take the roles in which the benchmark starts itself.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && commands[os.Args[1]] != nil {
		main()
		return
	}
	// Under the race detector each of those processes would wait a second before it exits.
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	m.Run()
}

func TestAWrongCallIsRefusedByName(t *testing.T) {
	for want, args := range map[string][]string{
		`"tiny"`: {"-scenarios", "large,tiny"}, `"side"`: {"-paths", "side"},
		"-rounds": {"-rounds", "0"}, `"large"`: {"-rounds", "1", "large"},
		"-patchbay": {"-profile", t.TempDir(), "-patchbay", "patchbay"},
	} {
		if err := compare(t.Context(), args, io.Discard); !errors.Is(err, errUsage) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", args, err)
		}
	}
}

func TestTheOfficialClientCanUseTheBackend(t *testing.T) {
	for _, e := range []era{legacy, modern} {
		plain, stream := httptest.NewServer(backend{era: e, tools: toolList(0, 3)}), httptest.NewServer(backend{era: e, stream: true, tools: toolList(0, 3)})
		t.Cleanup(plain.Close)
		t.Cleanup(stream.Close)
		for name, transport := range map[string]mcp.Transport{
			"json":  &mcp.StreamableClientTransport{Endpoint: plain.URL},
			"sse":   &mcp.StreamableClientTransport{Endpoint: stream.URL},
			"stdio": &mcp.CommandTransport{Command: exec.Command(os.Args[0], "backend", "-stdio", "-tools", "3", "-protocol", string(e))},
		} {
			t.Run(string(e)+" "+name, func(t *testing.T) {
				// A handler for changes makes a modern client open a subscription.
				options := &mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) {}}
				session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, options).Connect(t.Context(), transport, nil)
				if err != nil {
					t.Fatal(err)
				}
				defer session.Close()
				if got := session.InitializeResult().ProtocolVersion; got != string(e) {
					t.Errorf("the revision is %s", got)
				}
				if list, err := session.ListTools(t.Context(), nil); err != nil || len(list.Tools) != 3 {
					t.Fatalf("the list is %+v, %v", list, err)
				}
				result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: toolName, Arguments: map[string]string{"text": `a "b"`}})
				if err != nil || result.Content[0].(*mcp.TextContent).Text != `a "b"` {
					t.Errorf("the result is %+v, %v", result, err)
				}
			})
		}
	}
}

func TestTheTrailMustHoldExactlyTheCallsMade(t *testing.T) {
	const call, other = `{"method":"tools/call","outcome":"ok"}` + "\n", `{"method":"tools/list","outcome":"ok"}` + "\n"
	const unfinished = `{"method":"tools/call","outcome":"unknown"}` + "\n"
	const denied = `{"method":"tools/call","outcome":"denied"}` + "\n"
	for listing, sound := range map[string]bool{
		call + other + call: true, "": false, call + other: false, call + call + call: false,
		call + unfinished: false, call + call + denied: false, call + call + unfinished: false, call + call + `{"method":`: false,
	} {
		if err := checkListing(strings.NewReader(listing), 2, 0); (err == nil) != sound {
			t.Errorf("%q: %v", listing, err)
		}
	}
	if checkListing(strings.NewReader(call+denied), 1, 1) != nil || checkListing(strings.NewReader(call+call), 1, 1) == nil {
		t.Error("a denied call must be in the trail as denied")
	}
}

func TestRatiosAreTakenWithinEachRound(t *testing.T) {
	costing := func(name string, perCall ...time.Duration) *path {
		p := &path{name: name}
		for _, cost := range perCall {
			p.turns = append(p.turns, turn{calls: 10, cpu: 10 * cost, elapsed: time.Second})
		}
		return p
	}
	var out strings.Builder
	// The ratio of the two medians would be 3.
	printRatios(&out, []result{{scenario: scenario{name: "s"}, paths: []*path{costing(viaReverse, 10, 20, 50), costing(viaPatchbay, 20, 80, 60)}}})
	if !strings.HasSuffix(strings.Join(strings.Fields(out.String()), " "), "s reverse-proxy 2.00 1.20 4.00 - - 1.00 -") {
		t.Errorf("printed:\n%s", &out)
	}
}

func TestPercentilesTakeTheNearestRank(t *testing.T) {
	var sorted []time.Duration
	for i := range time.Duration(200) {
		sorted = append(sorted, i+1)
	}
	got := []time.Duration{percentile(sorted, 50), percentile(sorted, 99), percentile(sorted[:3], 99), percentile(sorted[:1], 50)}
	if !slices.Equal(got, []time.Duration{100, 198, 3, 1}) {
		t.Errorf("got %d", got)
	}
}
