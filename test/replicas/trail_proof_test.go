package replicas

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/archive"
	"github.com/patchbay-mcp/patchbay/internal/store"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
)

func trailShowsTampering(b *trailBed) {
	victim, witness, reader := b.site().Serve(), b.site().Serve(), b.site()
	b.call(victim, 4)
	b.awaitCopy(victim.Site)
	chain, earlyHead := b.value(`SELECT chain FROM trail_chains`), b.value(`SELECT head FROM trail_chains`)
	b.stop(victim)
	b.call(witness, 1)
	b.stop(witness)
	b.wantCalls(reader, 5) // what verify judges is not this mirror
	b.backUp()

	ours := fmt.Sprintf(`chain = '%s'`, chain)
	place := func(nth int) string {
		return b.value(fmt.Sprintf(`SELECT start FROM trail_records WHERE %s ORDER BY start OFFSET %d LIMIT 1`, ours, nth-1))
	}
	third, fourth := ours+` AND start = `+place(3), ours+` AND start = `+place(4)
	cutTail := `DELETE FROM trail_records WHERE ` + ours + ` AND start >= ` + place(6) + `;`
	dropRecords, dropChain := `DELETE FROM trail_records WHERE `+ours+`;`, `DELETE FROM trail_chains WHERE `+ours+`;`
	for _, c := range []struct{ kind, statements string }{
		{"edited", `UPDATE trail_records SET content = overlay(content PLACING '3' FROM 31) WHERE ` + third},
		{"removed", `DELETE FROM trail_records WHERE ` + third},
		{"reordered", `UPDATE trail_records SET start = ` + place(4) + ` + 1 WHERE ` + third},
		{"added", `INSERT INTO trail_records SELECT chain, segment, start + 1, content FROM trail_records WHERE ` + third},
		{"added", `INSERT INTO trail_records SELECT chain, segment + 1, 0, content FROM trail_records WHERE ` + third},
		{"removed", `UPDATE trail_records SET content = content || '\x0a' || (SELECT content FROM trail_records WHERE ` + fourth + `) WHERE ` + third + `; DELETE FROM trail_records WHERE ` + fourth},
		{"cut", cutTail},
		{"cut", cutTail + `UPDATE trail_chains SET head = '` + earlyHead + `' WHERE ` + ours},
		{"cut", `UPDATE trail_chains SET start = ` + place(3) + ` WHERE ` + ours},
		{"cut", `UPDATE trail_chains SET segment = 0 WHERE ` + ours},
		{"missing", dropRecords},
		{"missing", dropChain},
		{"missing", dropRecords + dropChain},
		{"missing", `DELETE FROM trail_keys WHERE signer IN (SELECT signer FROM trail_chains WHERE ` + ours + `);` + dropRecords + dropChain},
	} {
		b.exec(c.statements)
		if found := b.verify(reader).Findings; len(found) != 1 || found[0].Kind != c.kind || found[0].Chain != chain {
			b.Errorf("%s\nwant %s, found %+v", c.statements, c.kind, found)
		}
		b.restore()
	}

	// Readers see all that verify passes, however the rows are numbered.
	b.exec(`UPDATE trail_records SET start = start - 1000000 WHERE ` + ours + ` AND start <= ` + place(4))
	b.wantWhole(reader)
	b.wantCalls(b.site(), 5)
	b.restore()

	// With its witness gone too, a chain is missed by a checkpoint that was kept elsewhere.
	_, checkpoint, _ := strings.Cut(victim.Log.String(), "patchbay1.checkpoint.")
	checkpoint = "--checkpoint=patchbay1.checkpoint." + checkpoint[:strings.IndexAny(checkpoint, "\" \n")]
	b.wantWhole(reader, checkpoint)
	b.exec(`DELETE FROM trail_records; DELETE FROM trail_chains`)
	if found := b.verify(reader, checkpoint).Findings; len(found) != 1 || found[0].Kind != "missing" {
		b.Errorf("%+v", found)
	}

	// A chain's name is never taken for a path.
	b.exec(`INSERT INTO trail_chains VALUES ('../out', '', '', '', 1, 0, ''); INSERT INTO trail_records VALUES ('../out', 1, 0, '{}')`)
	b.wantCalls(reader, 0)
	if strays, _ := filepath.Glob(filepath.Join(reader.Data, "index", "out*")); strays != nil || b.verify(reader).OK {
		b.Errorf("the mirror wrote %v, or verify passes the chain", strays)
	}
}

func trailTrustsVouchedKeysAcrossRotation(b *trailBed) {
	const next = "the next key for the replicas of a test"
	ring := func(keys ...string) harness.Map { return b.with("cluster", harness.Map{"keys": keys}) }
	gone, stays := b.site(), b.site().Serve()
	b.run(gone, "call", "s__echo")
	if err := os.RemoveAll(gone.Data); err != nil {
		b.Fatal(err)
	}
	b.call(stays, 1)
	reader := harness.NewSite(b, ring(next))
	if b.verify(reader).OK {
		b.Error("a key counts that the reader's cluster.keys never vouched for")
	}
	for i, keys := range [][]string{{clusterKey, next}, {next, clusterKey}, {next}} {
		stays.Configure(ring(keys...))
		harness.Eventually(b, "the reload is in the copy", func() bool {
			return b.value(`SELECT COUNT(*) FROM trail_records WHERE content LIKE '%config/reload%'`) == fmt.Sprint(i+1)
		})
	}
	b.stop(stays)
	b.wantWhole(reader)

	// Reading with the URL alone does not bring in a journal that nothing would vouch for.
	laptop := harness.NewSite(b, harness.Map{"servers": b.config["servers"]})
	b.run(laptop, "call", "s__echo")
	laptop.Configure(b.with("cluster", nil))
	if said := b.run(laptop, "audit", "list").Stderr; !strings.Contains(said, "cluster.keys") {
		b.Errorf("list does not say why it leaves the folder's journal out: %s", said)
	}
	b.wantWhole(reader)

	// Nor does a command that writes to it. Its records wait for the keys.
	for _, command := range [][]string{{"keys", "new", "ana"}, {"call", "s__echo"}} {
		if said := b.run(laptop, command...).Stderr; !strings.Contains(said, "set its cluster.keys") {
			b.Errorf("%v does not say why its records wait: %s", command, said)
		}
	}
	b.wantWhole(reader)
	laptop.Configure(ring(next))
	b.run(laptop, "keys", "new", "bo")
	b.wantWhole(reader)
	if made := b.value(`SELECT COUNT(*) FROM trail_records WHERE content LIKE '%key/new%'`); made != "2" {
		b.Errorf("the copy has %s of the 2 new keys", made)
	}

	// One who can write to the database, and lacks the keys, cannot pass a chain off.
	stranger := harness.NewSite(b, ring("a key that the replicas never had"))
	b.run(stranger, "call", "s__echo")
	strangers := strings.TrimSpace(b.run(stranger, "audit", "key", "--local").Stdout)
	if report := b.verify(reader); len(report.Findings) != 1 || report.Findings[0].Kind != "signature" || !slices.Equal(report.Unvouched, []string{strangers}) {
		b.Errorf("%+v", report)
	}
	printed := b.run(reader, "audit", "key")
	keys := strings.Fields(printed.Stdout)
	if len(keys) != 3 || !strings.Contains(printed.Stderr, strangers) {
		b.Fatalf("audit key: %+v", printed)
	}
	b.wantWhole(reader, "--key", keys[0], "--key", keys[1], "--key", keys[2], "--key", strangers)
	if b.verify(reader, "--key", keys[0], "--key", strangers).OK {
		b.Error("a key counts that --key leaves out")
	}
	if said := b.run(harness.NewSite(b, b.with("cluster", nil)), "audit", "verify").Stdout; !strings.Contains(said, "could replace") {
		b.Errorf("verify does not say that nothing vouches for the keys: %s", said)
	}
}

func trailIsPrunedForLostReplicasToo(b *trailBed) {
	laptop, lost, reader := b.site(), b.site().Serve(), b.site()
	b.run(laptop, "call", "s__echo")
	b.call(lost, 2)
	b.awaitCopy(laptop, lost.Site)
	_ = lost.Process.Kill()
	lost.Wait()
	// Without cluster.keys, a process prunes nothing that the others would have to take its word for.
	outsider := b.with("cluster", nil)
	outsider["audit"] = harness.Map{"retention": "1ms"}
	former := b.site()
	b.run(former, "keys", "new", "ana")
	former.Configure(outsider)
	idle := former.Serve()
	harness.Eventually(b, "its key is registered", func() bool { return b.value(`SELECT COUNT(*) FROM trail_keys WHERE voucher = ''`) == "1" })
	harness.Eventually(b, "it has pruned its own folder", func() bool {
		return b.value(`SELECT COUNT(*) FROM trail_chains WHERE chain = 'horizon-inherited'`) == "1"
	})
	b.wantCalls(reader, 3)
	b.stop(idle)
	b.wantCalls(reader, 3)

	p := harness.NewSite(b, b.with("audit", harness.Map{"retention": "1s"})).Serve()
	b.call(p, 2)
	harness.Eventually(b, "all calls are pruned", func() bool {
		b.wantWhole(reader)
		return b.value(`SELECT COUNT(*) = 0 AND (SELECT COUNT(*) = 1 AND MIN(anchor) <> '' FROM trail_chains WHERE chain NOT LIKE 'horizon%') FROM trail_records WHERE content LIKE '%tools/call%'`) == "true"
	})
	// While its folder names the others' chains, another database would rightly miss them.
	alone := time.Now()
	harness.Eventually(b, "its own folder is pruned as far", func() bool { return b.verify(p.Site, "--local").PrunedBefore.After(alone) })
	b.stop(p)
	// The laptop's journal still has its call, which is not brought back.
	b.wantCalls(laptop, 0)
	b.wantCalls(reader, 0)
	if report := b.wantWhole(reader); report.PrunedBefore.IsZero() || report.Chains != 1 {
		b.Errorf("%+v", report)
	}

	// A journal that was pruned before a database saw it verifies there.
	other := newTrailBed(b.T, b.server)
	p.Configure(other.config)
	b.wantCalls(p.Site, 0)
	if report := b.wantWhole(p.Site); report.Records == 0 {
		b.Errorf("%+v", report)
	}

	b.exec(`DELETE FROM trail_records WHERE segment = (SELECT MIN(segment) FROM trail_records)`)
	if b.verify(reader).OK {
		b.Error("a loss passes for pruning")
	}
}

// trailCutter loses the answer to each change that it makes, as a connection that breaks at the commit does.
type trailCutter struct{ archive.Store }

var errTrailCut = errors.New("the answer was lost")

func (c trailCutter) Apply(ctx context.Context, changes ...archive.Change) error {
	return errors.Join(c.Store.Apply(ctx, changes...), errTrailCut)
}

func trailVerifiesWhereverTheCopyingStops(b *trailBed) {
	must := func(err error) {
		if b.Helper(); err != nil {
			b.Fatal(err)
		}
	}
	// These chains witness each other, and each takes several batches.
	site := b.site()
	dir := filepath.Join(site.Data, "audit")
	var journals []*audit.Journal
	for range 3 {
		journal, err := audit.Open(audit.Options{Dir: dir, Settings: audit.Settings{SegmentSize: 200 << 10}})
		must(err)
		for range 1100 {
			must(journal.Record(audit.Event{Method: "server/up"}))
		}
		journals = append(journals, journal)
	}
	for _, i := range []int{1, 2, 0} {
		must(journals[i].Close())
	}
	state, err := store.Connect(b.Context(), b.config["store"].(harness.Map)["url"].(string))
	must(err)
	defer state.Close()
	cut := audit.Copy{Store: trailCutter{state.Trail()}, Secrets: func() [][]byte { return nil }}
	stops := 0
	for ; stops < 100 && errors.Is(cut.Take(b.Context(), dir), errTrailCut); stops++ {
		if report, err := cut.Verify(b.Context(), dir, audit.Proof{}); err != nil || !report.OK {
			b.Fatalf("after %d changes: %v %+v", stops+1, err, report)
		}
	}
	if report, err := cut.Verify(b.Context(), dir, audit.Proof{}); err != nil || report.Unsigned != 0 || stops < 7 || !b.copied(site) {
		b.Errorf("after %d changes: %v %+v", stops, err, report)
	}
}
