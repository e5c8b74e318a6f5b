package crowd

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// visit is a host from connecting to leaving. Nothing of one visit may reach another, even of the same user.
type visit struct {
	crowd           *Crowd
	name, transport string
	host            peer.Host
	level           wire.Level
	servers         []*Server
	calls           int
	cable           *cable
	wasCut          atomic.Bool
}

func (c *Crowd) newVisit(random *rand.Rand, host, number int, to Entrance) *visit {
	transports := []string{"http", "sse", "ws", "http"}
	if to.Stdio != nil {
		transports[3] = "stdio"
	}
	v := &visit{crowd: c, name: fmt.Sprintf("host%d.%d", host, number), transport: transports[host%4], level: wire.Level(random.IntN(4))}
	v.host.Key, v.host.Revision = userKey(random.IntN(c.options.Users)), wire.Modern
	if (host/4+number)%2 == 0 {
		v.host.Revision = pick(random, wire.Revisions[1:]...)
	}
	switch {
	case random.IntN(8) == 0:
		v.host.Capabilities = wire.Empty
	case v.host.Revision < wire.Revision20250618:
		v.host.Capabilities = `{"sampling":{},"roots":{}}`
	default:
		v.host.Capabilities = peer.Interactive
	}
	// With few servers each, a host's calls meet on one connection.
	v.servers = []*Server{c.Servers[(host+number)%len(c.Servers)], pick(random, c.Servers...), pick(random, c.Servers...)}
	return v
}

// answers reports whether the host has declared that kind of question.
func (v *visit) answers(method string) bool {
	capability, _, _ := strings.Cut(method, "/")
	return v.host.Capabilities.Get(capability).Given()
}

func (v *visit) run(ctx context.Context, random *rand.Rand, to Entrance) {
	o := v.crowd.options
	if !sleep(ctx, upTo(random, o.Pause)) || !v.arrive(to) {
		return
	}
	defer v.leave(random.IntN(4) > 0)
	for range o.Bursts - random.IntN(o.Bursts/2+1) {
		var burst sync.WaitGroup
		for range 1 + random.IntN(3) {
			c := v.plan(random, pick(random, v.servers...))
			burst.Go(func() { v.perform(c) })
		}
		if burst.Wait(); !sleep(ctx, upTo(random, o.Pause)) || v.wasCut.Load() {
			return
		}
	}
}

func (v *visit) arrive(to Entrance) bool {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	v.host.Name, v.host.Answer, v.host.Notice = v.name, v.answer, v.notice
	v.cable = &cable{}
	began := time.Now()
	err := v.cable.connect(ctx, &v.host, v.transport, to)
	if err == nil && v.level != 0 && v.host.Revision != wire.Modern {
		if _, err = v.host.Request(ctx, wire.SetLevel, `{"level":`+v.level.JSON()+`}`); err != nil {
			v.host.Vanish()
		}
	}
	if err != nil {
		v.cable.close()
		// A host that a busy machine holds up in its handshake has left its session idle, and rightly loses it.
		refusal, refused := errors.AsType[*peer.StatusError](err)
		if lapsed := refused && refusal.Status == http.StatusNotFound && time.Since(began) >= v.crowd.options.Lapse; !lapsed {
			v.crowd.ledger.fault(Failed, "%s (%s on %s) cannot connect: %v", v.name, v.host.Revision, v.transport, err)
		}
		return false
	}
	v.crowd.ledger.count(Visits)
	return true
}

func (v *visit) cut() {
	v.wasCut.Store(true)
	v.cable.cut()
}

func (v *visit) leave(politely bool) {
	if politely {
		v.host.Close()
	} else {
		v.host.Vanish()
	}
	v.cable.close()
	for _, stray := range v.host.Strays() {
		v.crowd.ledger.fault(Duplicated, "%s (%s on %s) got an answer that no request awaited: %s", v.name, v.host.Revision, v.transport, stray)
	}
}

// own returns the call and step that a label names, if this host should get that message.
func (v *visit) own(label, method string, params wire.JSON) (*call, int) {
	c, step := v.crowd.ledger.find(label)
	if c == nil || c.visit != v || step >= len(c.steps) || c.steps[step].method != method {
		v.crowd.ledger.fault(Misdelivered, "%s (%s on %s) got %s %s of %v", v.name, v.host.Revision, v.transport, method, params, c)
		return nil, 0
	}
	return c, step
}

func (v *visit) answer(ctx context.Context, method string, params wire.JSON) (wire.JSON, error) {
	l := v.crowd.ledger
	l.count(Questions)
	if !v.answers(method) {
		l.fault(Misdelivered, "%s got %s, which it did not declare", v.name, method)
	}
	if method == wire.ListRoots {
		return wire.JSON(`{"roots":[{"uri":` + reply(method, v.name, "") + `}]}`), nil
	}
	asker, label, _ := strings.Cut(params.Get("message").Text(), " ")
	if method == wire.Sample {
		label = params.Get("systemPrompt").Text()
	}
	c, _ := v.own(label, method, params)
	switch {
	case c == nil:
	case method == wire.Elicit && asker != "["+c.server.Name+"]":
		l.fault(Misdelivered, "%s: its question came from %s", c, asker)
	case c.ending == cancelWhenAsked:
		c.cancel()
	}
	text := wire.JSON(reply(method, v.name, label))
	if method == wire.Sample {
		return `{"role":"assistant","model":"crowd","content":{"type":"text","text":` + text + `}}`, ctx.Err()
	}
	return `{"action":"accept","content":{"reply":` + text + `}}`, ctx.Err()
}

func (v *visit) notice(method string, params wire.JSON) {
	label, event := params.Get("message").Text(), ProgressReports
	if method == wire.Log {
		label, event = params.Get("data").Text(), LogLines
	} else if method != wire.Progress {
		return
	}
	l := v.crowd.ledger
	c, step := v.own(label, method, params)
	switch {
	case c == nil:
	case !c.once("heard " + label):
		l.fault(Duplicated, "%s: %s %s came twice, or after the result", c, method, params)
	case method == wire.Progress && params.Get("progressToken") != wire.Int(int64(c.number)):
		l.fault(Misdelivered, "%s: progress under another token: %s", c, params)
	case method == wire.Log && (c.steps[step].level < v.level || v.level == 0 && v.host.Revision == wire.Modern):
		l.fault(Misdelivered, "%s: a log line that the host did not ask for: %s", c, params)
	default:
		l.count(event)
	}
}
