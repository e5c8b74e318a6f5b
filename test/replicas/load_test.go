package replicas

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

const loadHosts = 12

// load is hosts of both eras that keep calling servers of both eras, and the record of every call.
type load struct {
	t       *testing.T
	servers []string

	mu    sync.Mutex
	calls map[string]*loadCall
	// turnedAway holds the handshakes that failed.
	turnedAway []*loadCall
}

// loadCall has an id of the form host/burst/number.
type loadCall struct {
	id, era, server string
	asks            bool
	began, ended    time.Time
	err             error
	// resent counts the 404s that it got, and runs the times that a server began it.
	resent, runs int
	// replicas are those from which its server heard of it.
	replicas []string
}

func (c *loadCall) String() string {
	return fmt.Sprintf("%s (%s host, server %s, %s to %s, %d runs from %v)", c.id, c.era, c.server, c.began.Format("05.000"), c.ended.Format("05.000"), c.runs, c.replicas)
}

func loadKey(host string) string { return "the-key-in-the-load-of-" + host }

// newLoad also returns the config. A replica tells servers its name from the variable REPLICA.
func newLoad(t *testing.T) (*load, harness.Map) {
	l, servers := &load{t: t, calls: map[string]*loadCall{}}, harness.Map{}
	for era, revision := range map[string]string{"legacy": wire.LatestLegacy, "modern": wire.Modern} {
		for transport, setting := range map[string]string{"http": "headers", "stdio": "env"} {
			server := &peer.Server{Revision: revision, Tools: map[string]peer.Tool{"work": {Run: l.work}}}
			l.servers = append(l.servers, era+"-"+transport)
			servers[era+"-"+transport] = harness.Entry(t, transport, server, harness.Map{setting: harness.Map{"REPLICA": "${REPLICA:-none}"}})
		}
	}
	slices.Sort(l.servers)
	var keys []harness.Map
	for i := range loadHosts {
		keys = append(keys, harness.Map{"user": fmt.Sprint("host", i), "key": loadKey(fmt.Sprint("host", i))})
	}
	// A question or an answer that is lost with a replica keeps its call waiting for parked_time.
	return l, harness.Map{"servers": servers, "auth": harness.Map{"keys": keys}, "limits": harness.Map{"parked_time": "6s"}}
}

func (l *load) work(r *peer.Request) (wire.JSON, error) {
	id, replica := r.Argument("call").Text(), r.Header.Get("Replica")
	for _, variable := range r.Conn.Env {
		if name, ok := strings.CutPrefix(variable, "REPLICA="); ok {
			replica = name
		}
	}
	l.mu.Lock()
	c := l.calls[id]
	if c.replicas = append(c.replicas, replica); !r.Retried() {
		c.runs++
	}
	l.mu.Unlock()
	time.Sleep(rand.N(40 * time.Millisecond))
	if c.asks {
		answer, err := r.Ask(wire.Elicit, `{"message":`+wire.Quote(id)+`,"requestedSchema":{"type":"object","properties":{"call":{"type":"string"}}}}`)
		if err != nil {
			return "", err
		} else if answer.Get("content", "call").Text() != id {
			l.t.Errorf("%s got the answer %s", id, answer)
		}
	}
	return peer.Text(id), nil
}

// start has the hosts call until stop, which waits for their last calls.
func (l *load) start(origin string) (stop func()) {
	ctx, cancel := context.WithCancel(l.t.Context())
	var hosts sync.WaitGroup
	for i := range loadHosts {
		hosts.Go(func() { l.visit(ctx, origin, i) })
	}
	stop = func() { cancel(); hosts.Wait() }
	l.t.Cleanup(stop)
	return stop
}

func (l *load) connect(origin, name, era string) *peer.Host {
	for range 100 {
		host := &peer.Host{Revision: era, Name: name, Key: loadKey(name), Capabilities: peer.Interactive}
		host.Answer = func(_ context.Context, _ string, params wire.JSON) (wire.JSON, error) {
			_, id, _ := strings.Cut(params.Get("message").Text(), " ")
			if !strings.HasPrefix(id, name+"/") {
				l.t.Errorf("%s was asked %s", name, params)
			}
			time.Sleep(rand.N(20 * time.Millisecond))
			return `{"action":"accept","content":{"call":` + wire.Quote(id) + `}}`, nil
		}
		attempt := &loadCall{id: name, era: era, began: time.Now()}
		if attempt.err = host.Dial(harness.Context(l.t), "http", origin+"/mcp"); attempt.err == nil {
			return host
		}
		attempt.ended = time.Now()
		l.mu.Lock()
		l.turnedAway = append(l.turnedAway, attempt)
		l.mu.Unlock()
	}
	return nil
}

func (l *load) leave(host *peer.Host) {
	if host.Close(); len(host.Strays()) > 0 {
		l.t.Errorf("%s got stray messages: %q", host.Name, host.Strays())
	}
}

// visit makes one or two calls at a time. After a 404 it begins a new session, and sends those calls again.
func (l *load) visit(ctx context.Context, origin string, number int) {
	name, era, random := fmt.Sprint("host", number), harness.Eras[number%2], rand.New(rand.NewPCG(1, uint64(number)))
	host := l.connect(origin, name, era)
	for burst := 0; ctx.Err() == nil && host != nil; burst++ {
		var calls []*loadCall
		l.mu.Lock()
		for i := range 1 + random.IntN(2) {
			c := &loadCall{id: fmt.Sprintf("%s/%d/%d", name, burst, i), era: era, server: l.servers[random.IntN(len(l.servers))], asks: random.IntN(3) > 0}
			calls, l.calls[c.id] = append(calls, c), c
		}
		l.mu.Unlock()
		for len(calls) > 0 && host != nil {
			var sending sync.WaitGroup
			for _, c := range calls {
				sending.Go(func() { l.send(host, c) })
			}
			sending.Wait()
			if calls = slices.DeleteFunc(calls, func(c *loadCall) bool { return !isNotFound(c.err) }); len(calls) > 0 {
				l.leave(host)
				host = l.connect(origin, name, era)
			}
		}
	}
	if host != nil {
		l.leave(host)
	}
}

func (l *load) send(host *peer.Host, c *loadCall) {
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	defer cancel()
	if isNotFound(c.err) {
		c.resent++
	}
	c.began = time.Now()
	result, err := host.Call(ctx, c.server+"__work", `{"call":`+wire.Quote(c.id)+`}`)
	if c.ended, c.err = time.Now(), err; result.Get("isError") == wire.True {
		c.err = errors.New(peer.TextOf(result))
	} else if err == nil && peer.TextOf(result) != c.id {
		l.t.Errorf("%s got the result %s", c.id, result)
	}
}

func isNotFound(err error) bool {
	refusal, ok := errors.AsType[*peer.StatusError](err)
	return ok && refusal.Status == http.StatusNotFound
}
