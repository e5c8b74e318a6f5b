package bridge

import (
	"net/http"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestABatchGetsOneAnswerForEachRequest(t *testing.T) {
	pairingsOf(t, []string{wire.Revision20250326}, anyEra, func(t *testing.T, p pairing) {
		s := p.serve(t, &peer.Server{Tools: tools{"echo": peer.Echo}}, nil, nil)
		session := s.session(p.host)
		answers := s.send(http.MethodPost, session, wire.Array(
			message(`"a"`, wire.CallTool, with(calling("echo"), "arguments", `{"n":1}`)), message("", wire.RootsChanged, ""),
			message("9007199254740993", wire.Ping, ""), message("3", wire.CallTool, calling("missing")), "7",
		)).rest()[0].Elements()
		expect.Equal(t, "ids", each(answers, "id"), "a 9007199254740993 3 null")
		expect.Equal(t, "errors", each(answers, "error", "code"), "  -32602 -32600")
		expect.Equal(t, "result", peer.TextOf(answers[0].Get("result")), `{"n":1}`)

		expect.Equal(t, "notifications alone", s.send(http.MethodPost, session, wire.Array(message("", wire.RootsChanged, ""))).status, http.StatusAccepted)
		expect.Equal(t, "an empty batch", s.send(http.MethodPost, session, "[]").status, http.StatusBadRequest)
		later := s.send(http.MethodPost, s.session(wire.Revision20250618), wire.Array(message("1", wire.CallTool, calling("echo"))))
		expect.Equal(t, "a later revision's batch", later.status, http.StatusBadRequest)
		expect.Equal(t, "calls at the server", s.server.Received(wire.CallTool), 1)
	})
}

func TestABatchsQuestionsMayBeAnsweredInABatch(t *testing.T) {
	pairingsOf(t, []string{wire.Revision20250326}, anyEra, func(t *testing.T, p pairing) {
		s := p.serve(t, &peer.Server{Tools: tools{"ask": asking(wire.ListRoots, "{}")}}, nil, nil)
		session := s.session(p.host)
		stream := s.send(http.MethodPost, session, wire.Array(message("1", wire.CallTool, calling("ask")), message("2", wire.CallTool, calling("ask"))))
		var replies []wire.JSON
		for range 2 {
			question, _ := stream.next()
			replies = append(replies, `{"jsonrpc":"2.0","id":`+question.Get("id")+`,"result":`+hostRoots+`}`)
		}
		expect.Equal(t, "status", s.send(http.MethodPost, session, wire.Array(replies...)).status, http.StatusAccepted)
		answers := stream.rest()[0].Elements()
		expect.Equal(t, "ids", each(answers, "id"), "1 2")
		for _, answer := range answers {
			expect.Equal(t, "result", peer.TextOf(answer.Get("result")), string(hostRoots))
		}
	})
}

func TestAServerMaySendABatch(t *testing.T) {
	pairingsOf(t, anyEra, []string{wire.Revision20250326}, func(t *testing.T, p pairing) {
		h := p.serve(t, &peer.Server{Tools: tools{"work": {Run: func(r *peer.Request) (wire.JSON, error) {
			progress := message("", wire.Progress, `{"progress":1,"progressToken":`+r.Params.Get("_meta").Get("progressToken")+`}`)
			r.Send(string(wire.Array(progress, `{"jsonrpc":"2.0","id":`+r.ID+`,"result":`+peer.Text("done")+`}`)))
			return "", peer.ErrSilence
		}}}}, nil, nil).join("")
		expect.Equal(t, "result", peer.TextOf(h.request(wire.CallTool, tracked("work", `"t"`))), "done")
		expect.Equal(t, "progress", each(h.heard(wire.Progress), "progress"), "1")
	})
}
