package bridge

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestEveryKindOfQuestionIsAnsweredOverSeveralRounds(t *testing.T) {
	pairings(t, func(t *testing.T, p pairing) {
		var runs atomic.Int32
		interview := func(r *peer.Request) (wire.JSON, error) {
			if !r.Retried() {
				runs.Add(1)
			}
			var answers wire.JSON
			for _, q := range []struct {
				method string
				params wire.JSON
			}{{wire.Sample, sampling}, {wire.Elicit, form}, {wire.Elicit, visitFor(p.server)}, {wire.ListRoots, "{}"}} {
				answer, err := r.Ask(q.method, q.params)
				if err != nil {
					return "", err
				}
				answers += answer
			}
			return peer.Text(string(answers)), nil
		}
		h := p.serve(t, &peer.Server{Tools: tools{"ask": {Run: interview}}}, nil, nil).join("")

		expect.Equal(t, "answers", h.call("ask"), string(sampled+filled+accepted+hostRoots))
		expect.Equal(t, "runs of the tool", runs.Load(), 1)
		asked := h.asked()
		if len(asked) != 4 {
			t.Fatalf("the host was asked %s", asked)
		}
		expect.Equal(t, "sampling", asked[0], sampling)
		expect.Equal(t, "form", asked[1], with(form, "message", `"[s] Who?"`))
		expect.Equal(t, "visit", with(asked[2], "elicitationId", ""), with(visit, "message", `"[s] Sign in"`))
		expect.Equal(t, "has an elicitationId", asked[2].Get("elicitationId").IsString(), p.host == legacy)
	})
}

func TestQuestionsAskedTogetherEachGetTheirOwnAnswer(t *testing.T) {
	pairings(t, func(t *testing.T, p pairing) {
		names := []string{"a", "b", "c"}
		together := func(r *peer.Request) (wire.JSON, error) {
			answers := make([]wire.JSON, len(names))
			var requests wire.Object
			var waiting sync.WaitGroup
			for i, name := range names {
				question := with(form, "message", wire.Quote(name))
				if p.server == legacy {
					waiting.Go(func() { answers[i], _ = r.Ask(wire.Elicit, question) })
				} else if answers[i] = r.Params.Get("inputResponses").Get(name); answers[i] == "" {
					requests = requests.With(name, `{"method":"elicitation/create","params":`+question+`}`)
				}
			}
			if waiting.Wait(); requests != nil {
				return `{"resultType":"input_required","inputRequests":` + requests.JSON() + `}`, nil
			}
			return peer.Text(each(answers, "content", "name")), nil
		}
		s := p.serve(t, &peer.Server{Tools: tools{"ask": {Run: together}}}, nil, nil)
		h := s.connect("http", &peer.Host{Capabilities: peer.Interactive, Answer: func(_ context.Context, _ string, params wire.JSON) (wire.JSON, error) {
			return `{"action":"accept","content":{"name":` + params.Get("message") + `}}`, nil
		}})

		expect.Equal(t, "answers", h.call("ask"), "[s] a [s] b [s] c")
		expect.Equal(t, "questions", len(h.asked()), 3)
		expect.Equal(t, "calls at the server", s.server.Received(wire.CallTool), map[string]int{legacy: 1, modern: 2}[p.server])
	})
}

func TestPromptsAndResourcesMayAskToo(t *testing.T) {
	pairings(t, func(t *testing.T, p pairing) {
		h := p.serve(t, &peer.Server{Methods: map[string]peer.Handler{
			"prompts/list": returning(`{"prompts":[{"name":"greet"}]}`),
			wire.GetPrompt: func(r *peer.Request) (wire.JSON, error) {
				answer, err := r.Ask(wire.Elicit, form)
				return `{"messages":[],"description":` + answer.Get("content", "name") + `}`, err
			},
			wire.ReadResource: func(r *peer.Request) (wire.JSON, error) {
				answer, err := r.Ask(wire.Elicit, form)
				return `{"contents":[{"uri":"note://1","text":` + answer.Get("content", "name") + `}]}`, err
			},
		}}, nil, nil).join("")

		expect.Equal(t, "prompt", h.request(wire.GetPrompt, `{"name":"s__greet"}`).Get("description"), `"Ana"`)
		expect.Equal(t, "resource", h.request(wire.ReadResource, `{"uri":"s+note://1"}`).Get("contents"), `[{"uri":"s+note://1","text":"Ana"}]`)
	})
}

func TestADeclineReachesTheServerAsItIs(t *testing.T) {
	pairings(t, func(t *testing.T, p pairing) {
		s := p.serve(t, &peer.Server{Tools: tools{"ask": asking(wire.Elicit, form)}}, nil, nil)
		for _, answer := range []wire.JSON{`{"action":"decline"}`, `{"action":"cancel"}`} {
			h := s.connect("http", &peer.Host{Capabilities: peer.Interactive, Answer: func(context.Context, string, wire.JSON) (wire.JSON, error) { return answer, nil }})
			expect.Equal(t, "answer", h.call("ask"), string(answer))
		}
	})
}

func TestAHostsErrorEndsTheCall(t *testing.T) {
	pairingsOf(t, onlyLegacy, anyEra, func(t *testing.T, p pairing) {
		s := p.serve(t, &peer.Server{Tools: tools{"ask": asking(wire.Sample, sampling)}}, nil, nil)
		h := s.connect("http", &peer.Host{Capabilities: peer.Interactive, Answer: func(context.Context, string, wire.JSON) (wire.JSON, error) {
			return "", wire.Errorf(-1, "the user said no")
		}})
		failed(t, h.request(wire.CallTool, calling("ask")), "the user said no")
		expect.Equal(t, "calls at the server", s.server.Received(wire.CallTool), 1)
	})
}

func TestAHostIsNotAskedWhatItDidNotDeclare(t *testing.T) {
	pairings(t, func(t *testing.T, p pairing) {
		s := p.serve(t, &peer.Server{Tools: tools{
			"form": asking(wire.Elicit, form), "visit": asking(wire.Elicit, visitFor(p.server)), "sample": asking(wire.Sample, sampling),
		}}, nil, nil)
		for _, c := range []struct {
			declared      wire.JSON
			tool, lacking string
		}{
			{`{}`, "form", "elicitation"},
			{`{"elicitation":{}}`, "visit", `"url"`},
			{`{"elicitation":{"url":{}}}`, "form", "elicitation"},
			{`{"sampling":{}}`, "sample", `"tools"`},
		} {
			h := s.connect("http", &peer.Host{Capabilities: c.declared})
			if p.host == modern {
				contains(t, "required", h.refused(wire.MissingCapability, wire.CallTool, calling(c.tool)).Data.Get("requiredCapabilities"), c.lacking)
			} else {
				failed(t, h.request(wire.CallTool, calling(c.tool)), c.lacking)
			}
			expect.Equal(t, "questions", len(h.asked()), 0)
		}
	})
}

// ponder is a host that never answers. It reports each question, and then that it was withdrawn.
func ponder(events chan<- string) *peer.Host {
	return &peer.Host{Capabilities: peer.Interactive, Answer: func(ctx context.Context, _ string, _ wire.JSON) (wire.JSON, error) {
		events <- "asked"
		<-ctx.Done()
		events <- "withdrawn"
		return "", ctx.Err()
	}}
}

func TestALegacyHostThatNeverAnswersIsGivenUpOn(t *testing.T) {
	pairingsOf(t, onlyLegacy, anyEra, func(t *testing.T, p pairing) {
		events := make(chan string, 2)
		h := p.serve(t, &peer.Server{Tools: tools{"ask": asking(wire.Elicit, form)}}, nil, limit("parked_time", "200ms")).connect("http", ponder(events))
		failed(t, h.request(wire.CallTool, calling("ask")), "limits.parked_time")
		harness.Receive(t, "the question", events)
		harness.Receive(t, "its withdrawal", events)
	})
}

func TestCancellingACallWithdrawsItsQuestion(t *testing.T) {
	pairingsOf(t, onlyLegacy, anyEra, func(t *testing.T, p pairing) {
		events := make(chan string, 2)
		s := p.serve(t, &peer.Server{Tools: tools{"ask": asking(wire.Elicit, form)}}, nil, nil)
		_, cancel := s.connect("ws", ponder(events)).start(wire.CallTool, calling("ask"))
		harness.Receive(t, "the question", events)
		cancel()
		harness.Receive(t, "its withdrawal", events)
		expect.Equal(t, "calls at the server", s.server.Received(wire.CallTool), 1)
	})
}

func TestAHostThatLeavesInMidQuestionFreesTheServer(t *testing.T) {
	pairingsOf(t, anyEra, onlyLegacy, func(t *testing.T, p pairing) {
		ended := make(chan error, 1)
		s := p.serve(t, &peer.Server{Tools: tools{"ask": {Run: func(r *peer.Request) (wire.JSON, error) {
			_, err := r.Ask(wire.Elicit, form)
			ended <- err
			return "", err
		}}}}, shared, nil)
		events := make(chan string, 2)
		h := s.connect("ws", ponder(events))
		h.start(wire.CallTool, calling("ask"))
		harness.Receive(t, "the question", events)
		h.Vanish()
		if harness.Receive(t, "the server's question to end", ended) == nil {
			t.Error("the server got an answer that nobody gave")
		}
	})
}

func TestAServerMayWithdrawItsQuestion(t *testing.T) {
	pairingsOf(t, anyEra, onlyLegacy, func(t *testing.T, p pairing) {
		patience, giveUp := context.WithCancel(t.Context())
		defer giveUp()
		gaveUp := make(chan struct{})
		s := p.serve(t, &peer.Server{Tools: tools{"ask": {Run: func(r *peer.Request) (wire.JSON, error) {
			defer close(gaveUp)
			r.Context = patience
			answer, _ := r.Ask(wire.Elicit, form)
			return peer.Text("went on" + string(answer)), nil
		}}}}, nil, nil)

		if p.host == modern {
			h := s.join("")
			first := h.round(wire.CallTool, calling("ask"))
			giveUp()
			harness.Receive(t, "the server to give up", gaveUp)
			expect.Equal(t, "result", peer.TextOf(h.round(wire.CallTool, retry(calling("ask"), first, filled))), "went on")
			return
		}
		events := make(chan string, 2)
		result, _ := s.connect("http", ponder(events)).start(wire.CallTool, calling("ask"))
		harness.Receive(t, "the question", events)
		giveUp()
		expect.Equal(t, "result", peer.TextOf(harness.Receive(t, "the result", result)), "went on")
		harness.Receive(t, "the withdrawal", events)
	})
}

func TestRoundsAreBounded(t *testing.T) {
	pairings(t, func(t *testing.T, p pairing) {
		if p.host == legacy && p.server == legacy {
			t.Skip("this pairing has no rounds")
		}
		h := p.serve(t, &peer.Server{Tools: tools{"ask": {Run: func(r *peer.Request) (wire.JSON, error) {
			count, _ := r.Argument("count").Int()
			for range count {
				if _, err := r.Ask(wire.Elicit, form); err != nil {
					return "", err
				}
			}
			return peer.Text("done"), nil
		}}}}, nil, limit("rounds", 3)).join("")

		expect.Equal(t, "at the limit", peer.TextOf(h.request(wire.CallTool, with(calling("ask"), "arguments", `{"count":3}`))), "done")
		failed(t, h.request(wire.CallTool, with(calling("ask"), "arguments", `{"count":50}`)), "limits.rounds")
		expect.Equal(t, "questions of both calls", len(h.asked()), 6)
	})
}

func TestWaitingForAPersonDoesNotCountAgainstTheTimeout(t *testing.T) {
	t.Parallel()
	s := pairing{modern, legacy, "stdio"}.serve(t, &peer.Server{Tools: tools{"ask": asking(wire.Elicit, form)}}, harness.Map{"timeout": "3s"}, nil)
	h := s.connect("http", &peer.Host{Capabilities: peer.Interactive, Answer: func(context.Context, string, wire.JSON) (wire.JSON, error) {
		time.Sleep(3500 * time.Millisecond)
		return filled, nil
	}})
	expect.Equal(t, "answer", h.call("ask"), string(filled))
}
