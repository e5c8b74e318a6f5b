package replicas

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/store/storetest"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
)

func TestTheTrailsCopy(t *testing.T) {
	t.Parallel()
	server := storetest.Start(t)
	t.Run("side by side", func(t *testing.T) {
		for name, test := range map[string]func(*trailBed){
			"holds every process's records once":   trailHoldsEveryProcesssRecordsOnce,
			"makes one entry of a call's rounds":   trailMakesOneEntryOfACallsRounds,
			"is refilled after a restore":          trailIsRefilledAfterARestore,
			"is not overwritten":                   trailIsNotOverwritten,
			"shows tampering":                      trailShowsTampering,
			"trusts vouched keys, across rotation": trailTrustsVouchedKeysAcrossRotation,
			"is pruned, for lost replicas too":     trailIsPrunedForLostReplicasToo,
			"verifies wherever the copying stops":  trailVerifiesWhereverTheCopyingStops,
		} {
			t.Run(name, func(t *testing.T) { t.Parallel(); test(newTrailBed(t, server)) })
		}
	})
	t.Run("catches up after an outage", func(t *testing.T) { trailCatchesUpAfterAnOutage(newTrailBed(t, server)) })
}

func trailHoldsEveryProcesssRecordsOnce(b *trailBed) {
	// This journal predates store.url, and has segments that are compressed.
	b.config["audit"] = harness.Map{"segment_size": "4KiB"}
	old, laptop, reader := harness.NewSite(b, b.with("store", nil)), b.site(), b.site()
	alone := old.Serve()
	b.call(alone, 30)
	b.stop(alone)
	old.Configure(b.config)

	first, second, other := old.Serve(), old.Serve(), b.site().Serve()
	for _, p := range []*harness.Proxy{first, second, other} {
		b.call(p, 20)
		b.wantWhole(reader)
	}
	b.wantCalls(other.Site, 20, "--local")
	b.call(other, 5)
	_ = other.Process.Kill()
	other.Wait()
	b.run(laptop, "keys", "new", "ana")
	b.run(laptop, "call", "s__echo")
	b.stop(first, second, other.Serve())
	if difference := b.difference(old, laptop, other.Site); difference != "" {
		b.Fatal("the database differs from the journals of processes that have ended:", difference)
	}
	b.wantCalls(reader, 96)
	b.wantCalls(old, 96)
	if report := b.wantWhole(reader); report.Unsigned != 0 || len(report.Keys) != 3 || report.Chains != 7 {
		b.Errorf("%+v", report)
	}
	if list := b.run(reader, "audit", "list", "--method=key/new", "--json").Stdout; strings.Count(list, "\n") != 1 {
		b.Errorf("the key's record: %s", list)
	}
}

func trailMakesOneEntryOfACallsRounds(b *trailBed) {
	replicas, reader := []*harness.Proxy{b.site().Serve(), b.site().Serve()}, b.site()
	var followed harness.Output
	tail := reader.Command(b.Context(), "audit", "tail", "-f", "--json", "--kind=call")
	tail.Stdout = &followed
	if err := tail.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = tail.Wait() })
	var turn atomic.Int64
	origin := balance(b, func(*http.Request) *harness.Proxy { return replicas[turn.Add(1)%2] })
	host := join(b, "http", origin, stageHost(wire.Modern, "ana"))
	if _, err := host.Call(harness.Context(b), "s__ask", wire.Empty); err != nil {
		b.Fatal(err)
	}
	harness.Eventually(b, "tail shows the call's end", func() bool { return strings.Contains(followed.String(), `"outcome":"ok"`) })
	b.stop(replicas...)
	if chains := b.value(`SELECT COUNT(DISTINCT chain) FROM trail_records WHERE content LIKE '%"type":"start"%"tools/call"%'`); chains != "2" {
		b.Fatalf("the rounds are in %s chains", chains)
	}
	entries := reader.Trail()
	if len(entries) != 2 || entries[0].Get("outcome").Text() != "ok" || entries[1].Get("parent") != entries[0].Get("id") {
		b.Fatalf("want a call and its question: %s", entries)
	}
}

func trailIsRefilledAfterARestore(b *trailBed) {
	p, reader := b.site().Serve(), b.site()
	b.call(p, 3)
	b.awaitCopy(p.Site)
	b.backUp()
	b.call(p, 4)
	b.awaitCopy(p.Site)
	b.wantCalls(reader, 7)
	b.restore()
	b.call(p, 1)
	b.awaitCopy(p.Site)
	p.AwaitLog("as after a restore")
	b.stop(p)
	b.wantCalls(reader, 8)

	// The mirror follows the database back, and a reader on the journal's own machine copies the rest first.
	b.restore()
	b.wantCalls(reader, 3)
	if report := b.wantWhole(p.Site); report.Uncopied == 0 {
		b.Errorf("verify does not say that the database lacks records: %+v", report)
	}
	b.wantCalls(p.Site, 8)
	if report := b.wantWhole(p.Site); report.Uncopied != 0 || report.Unsigned != 0 || !b.copied(p.Site) {
		b.Errorf("%+v", report)
	}

	other := newTrailBed(b.T, b.server)
	reader.Configure(other.config)
	b.wantCalls(reader, 0)
	p.Configure(other.config)
	b.stop(p.Serve())
	b.wantCalls(reader, 8)
	if files, _ := filepath.Glob(filepath.Join(reader.Data, "index", "cluster", "*.jsonl")); len(files) != 1 || os.Truncate(files[0], 700) != nil {
		b.Fatalf("the mirror is %v", files)
	}
	b.wantCalls(reader, 8)
}

func trailIsNotOverwritten(b *trailBed) {
	p := b.site().Serve()
	b.call(p, 1)
	b.awaitCopy(p.Site)
	b.backUp()
	b.call(p, 1)
	b.stop(p)
	b.exec(`INSERT INTO saved_records SELECT chain, segment, start, 'planted' FROM trail_records ORDER BY start DESC LIMIT 1`)
	b.restore()
	p = p.Serve()
	p.AwaitLog("the copy differs from the journal")
	b.call(p, 2)
	b.stop(p)
	if planted := b.value(`SELECT COUNT(*) FROM trail_records WHERE content = 'planted'`); planted != "1" || b.verify(p.Site).OK {
		b.Error("the row was overwritten, or verify passes it")
	}
	b.wantCalls(p.Site, 3)
	if said := b.run(p.Site, "audit", "list").Stderr; !strings.Contains(said, "the copy differs") || !strings.Contains(said, "--local") {
		b.Errorf("list does not say what it leaves out: %s", said)
	}
}

func trailCatchesUpAfterAnOutage(b *trailBed) {
	stays, leaves := b.site().Serve(), b.site().Serve()
	b.call(stays, 2)
	harness.Eventually(b, "the lag is gone", func() bool { return b.lag(stays) == "0" })
	b.server.Stop()
	b.call(stays, 3)
	b.call(leaves, 4)
	if b.lag(stays) == "0" {
		b.Error("the lag does not show")
	}
	b.stop(leaves)
	leaves.AwaitLog("keep the data folder")
	for _, command := range []string{"list", "verify", "key"} {
		if result := leaves.Run("audit", command); result.Code != 1 || !strings.Contains(result.Stderr, "--local") {
			b.Errorf("audit %s: %+v", command, result)
		}
		b.run(leaves.Site, "audit", command, "--local")
	}

	// A journal that is past its retention waits for the copy.
	leaves.Configure(b.with("audit", harness.Map{"retention": "1ms"}))
	hasty := leaves.Serve()
	hasty.AwaitLog("kept past audit.retention")
	b.stop(hasty)
	leaves.Configure(b.config)

	b.server.Resume()
	leaves = leaves.Serve()
	b.awaitCopy(stays.Site, leaves.Site)
	harness.Eventually(b, "the lag is gone", func() bool { return b.lag(stays) == "0" })
	reader := b.site()
	b.wantCalls(reader, 9)
	b.wantWhole(reader)
}
