//go:build unix

package replicas

import (
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
)

func TestAFrozenReplicaIsGivenUpAndAStoppingOneFinishes(t *testing.T) {
	t.Parallel()
	s, config := newStage(t)
	f := startFleet(t, 2, config)
	awaitAcquaintance(t, f)
	leaving, staying := f.replicas[0], f.replicas[1]

	// The first call leaves a link open, on which the second meets silence.
	session := anasSession(t, leaving)
	says(t, "a call", session.post(staying, echoCall), "seven")
	calls := s.servers["new"].Received(wire.CallTool)
	_ = leaving.Process.Signal(syscall.SIGSTOP)
	t.Cleanup(func() { _ = leaving.Process.Signal(syscall.SIGCONT) })
	harness.Eventually(t, "it is frozen", func() bool {
		response, err := (&http.Client{Timeout: 500 * time.Millisecond}).Get(leaving.URL + "/healthz")
		return err != nil || response.Body.Close() != nil
	})
	says(t, "a call to a frozen replica", session.post(staying, echoCall), "404")
	_ = leaving.Process.Signal(syscall.SIGCONT)
	says(t, "a call once it has thawed", session.post(staying, echoCall), "seven")
	if ran := s.servers["new"].Received(wire.CallTool) - calls; ran != 1 {
		t.Errorf("%d of those two calls ran, want the second alone", ran)
	}

	// The replica that stops has a parked call, and a request for the other whose body is still on its way.
	retry := paused(t, hostAt(t, leaving, wire.Modern, "ana"), "old__ask", 1)
	body, upload := io.Pipe()
	defer upload.Close()
	request, _ := http.NewRequest(http.MethodPost, leaving.URL+"/mcp", body)
	request.Header = http.Header{"Authorization": {"Bearer " + stageKey("ana")}, wire.HeaderSession: {anasSession(t, staying).id}}
	uploaded := make(chan string, 1)
	go func() {
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			uploaded <- err.Error()
			return
		}
		defer response.Body.Close()
		uploaded <- whole(response)
	}()
	_, _ = io.WriteString(upload, " ")
	_ = leaving.Process.Signal(syscall.SIGTERM)
	harness.Eventually(t, "its session is told to move", func() bool { return strings.HasPrefix(session.post(staying, echoCall), "404") })
	says(t, "a new session", anasSession(t, leaving).post(leaving, echoCall), "seven")
	says(t, "a modern call", said(hostAt(t, leaving, wire.Modern, "ana").Call(t.Context(), "old__ask", wire.Empty)), "ana and ana")
	says(t, "the parked call", said(hostAt(t, staying, wire.Modern, "ana").Request(t.Context(), wire.CallTool, retry)), "ana and ana")
	harness.Eventually(t, "its port is closed", func() bool {
		response, err := http.Get(leaving.URL + "/healthz")
		return err != nil || response.Body.Close() != nil
	})
	_, _ = io.WriteString(upload, string(echoCall))
	_ = upload.Close()
	says(t, "the slow request", harness.Receive(t, "its answer", uploaded), "seven")
	if code := leaving.Wait(); code != 0 {
		t.Errorf("it ended with status %d", code)
	}
}
