package replicas

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/store/storetest"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

const clusterKey = "a key for the replicas of a test"

// fleet is some replicas on a PostgreSQL of their own, each with its own data folder.
type fleet struct {
	db       *storetest.Postgres
	replicas []*harness.Proxy
	// config is every replica's, with the store and the key.
	config harness.Map

	t testing.TB
}

// startFleet adds store.url and cluster.keys to config, and starts n replicas.
func startFleet(t testing.TB, n int, config harness.Map) *fleet {
	t.Helper()
	f := &fleet{t: t, db: storetest.Start(t)}
	f.config = harness.Map{"store": harness.Map{"url": f.db.URL}, "cluster": harness.Map{"keys": []string{clusterKey}}}
	maps.Copy(f.config, config)
	for range n {
		f.replicas = append(f.replicas, f.serve(f.newSite()))
	}
	return f
}

// newSite has the fleet's config and an empty data folder.
func (f *fleet) newSite() *harness.Site { return harness.NewSite(f.t, f.config) }

// serve takes a port that is still free after a restart.
func (f *fleet) serve(site *harness.Site) *harness.Proxy {
	f.t.Helper()
	return site.Serve("--listen", "127.0.0.1:"+string(wire.Int(int64(storetest.FreePort(f.t)))))
}

// kill ends a replica without a word.
func (f *fleet) kill(i int) {
	f.t.Helper()
	_ = f.replicas[i].Process.Kill()
	f.replicas[i].Wait()
}

// revive starts a new process with the port and the data folder of one that has ended.
func (f *fleet) revive(i int) {
	f.t.Helper()
	f.replicas[i] = f.replicas[i].Serve("--listen", addressOf(f.replicas[i]))
}

func addressOf(p *harness.Proxy) string {
	_, address, _ := strings.Cut(p.URL, "://")
	return address
}

// balance returns the URL of a load balancer that sends each request to the replica that pick names.
func balance(t testing.TB, pick func(*http.Request) *harness.Proxy) string {
	balancer := httptest.NewServer(harness.Buffered(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			target, _ := url.Parse(pick(r.In).URL)
			r.SetURL(target)
			r.Out.Host = r.In.Host
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}))
	t.Cleanup(func() { balancer.CloseClientConnections(); balancer.Close() })
	return balancer.URL
}

// inTurn returns the URL of a load balancer that sends each request to the next replica.
func (f *fleet) inTurn() string {
	var turn atomic.Int64
	return balance(f.t, func(*http.Request) *harness.Proxy { return f.replicas[int(turn.Add(1)-1)%len(f.replicas)] })
}

// join connects a host by "http" or "sse" until the test ends.
func join(t testing.TB, transport, origin string, host *peer.Host) *peer.Host {
	t.Helper()
	if err := host.Dial(harness.Context(t), transport, origin+map[string]string{"http": "/mcp", "sse": "/sse"}[transport]); err != nil {
		t.Fatalf("the host cannot connect: %v", err)
	}
	t.Cleanup(func() {
		if host.Close(); len(host.Strays()) > 0 {
			t.Errorf("the host got stray messages: %q", host.Strays())
		}
	})
	return host
}
