package trail

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// Small segments make the kills land in rotations and packings too.
func TestProxiesKilledUnderLoadLeaveEveryEffectAndAnswerOnRecord(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"interval", "always"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			var effects, answers sync.Map
			server := &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{"effect": {Run: func(r *peer.Request) (wire.JSON, error) {
				effects.Store(r.Argument("tag").Text(), true)
				return peer.Text("done"), nil
			}}}}
			site := harness.NewSite(t, harness.Map{
				"servers": harness.Map{"s": harness.Entry(t, "http", server, nil)},
				"audit":   harness.Map{"sync": mode, "segment_size": "16KiB"},
			})
			const rounds = 3
			for round := range rounds {
				proxies := []*harness.Proxy{site.Serve(), site.Serve()}
				var work sync.WaitGroup
				var answered [2]atomic.Int64
				for worker := range 8 {
					host, ctx := proxies[worker%2].Connect("ws", &peer.Host{Revision: harness.Eras[worker/4]}), harness.Context(t)
					work.Go(func() {
						for i := range 100_000 {
							tag := fmt.Sprint(round, "-", worker, "-", i)
							result, err := host.Call(ctx, "s__effect", `{"tag":`+wire.Quote(tag)+`}`)
							if err != nil {
								return
							} else if peer.TextOf(result) == "done" {
								answers.Store(tag, true)
								answered[worker%2].Add(1)
							}
						}
					})
				}
				harness.Eventually(t, "load is flowing", func() bool { return min(answered[0].Load(), answered[1].Load()) > 50 })
				verify(t, site, 0, nil)
				for _, proxy := range proxies {
					expect.Must(t, proxy.Process.Kill())
					proxy.Wait()
				}
				work.Wait()
				verify(t, site, 0, nil)
			}

			if result := site.Run("call", "s__effect", `{"tag":"last"}`); result.Code != 0 {
				t.Fatal(result.Stderr)
			}
			verify(t, site, 0, []string{"--json"}, `"ok":true`, `"unsigned":0`)
			outcomes := map[string]string{}
			for _, entry := range entries(site, wire.CallTool) {
				outcomes[entry.Get("arguments").Get("tag").Text()] = entry.Get("outcome").Text()
			}
			for tag := range effects.Range {
				if outcomes[tag.(string)] == "" {
					t.Errorf("the effect %s has no record", tag)
				}
			}
			for tag := range answers.Range {
				if outcome := outcomes[tag.(string)]; outcome != "ok" {
					t.Errorf("the answer %s has the outcome %q", tag, outcome)
				}
			}
		})
	}
}
