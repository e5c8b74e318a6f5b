package main

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// alteringHost is a modern host whose server puts new for the first old in each reply.
func alteringHost(t *testing.T, old, new string) *host {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		recorder := httptest.NewRecorder()
		backend{era: modern, tools: toolList(0, 2)}.ServeHTTP(recorder, r)
		_, _ = w.Write(bytes.Replace(recorder.Body.Bytes(), []byte(old), []byte(new), 1))
	}))
	t.Cleanup(server.Close)
	h := newHost("h", server.URL, modern)
	h.tools = []string{nameOfTool(0), nameOfTool(1)}
	if err := h.open(t.Context()); err != nil {
		t.Fatal(err)
	}
	return h
}

func TestAnAlteredReplyFailsItsCall(t *testing.T) {
	for _, c := range []struct {
		bulk     bulk
		old, new string
	}{
		{noBulk, "", ""},
		{noBulk, `"id":1`, `"id":2`},
		{noBulk, `"id":1`, `"id":"1"`},
		{noBulk, "call 1.", "call 11."},
		{noBulk, `"resultType":"complete",`, ""},
		{noBulk, `"content"`, `"isError":true,"content"`},
		{noBulk, `}]}}`, `}]}`},
		{textBulk, "", ""},
		{textBulk, `gives\n"`, `gives"`},
		{imageBulk, "", ""},
		{imageBulk, `"data":"`, `"data":"A`},
	} {
		h := alteringHost(t, c.old, c.new)
		h.bulk = c.bulk
		if _, err := h.call(t.Context()); (err == nil) != (c.old == c.new) {
			t.Errorf("with %s as %s: %v", c.old, c.new, err)
		}
	}
}

func TestAnAlteredListFailsItsRequest(t *testing.T) {
	checked, err := takeListing(t.Context(), alteringHost(t, "", ""))
	if err != nil {
		t.Fatal(err)
	}
	for old, new := range map[string]string{"": "", `"id":1`: `"id":11`, "2.0": "2.1", "newest": "oldest"} {
		if _, err := checked.fetch(t.Context(), alteringHost(t, old, new)); (err == nil) != (old == new) {
			t.Errorf("with %s as %s: %v", old, new, err)
		}
	}
	for _, lost := range []string{nameOfTool(1), "inputSchema"} {
		if _, err := takeListing(t.Context(), alteringHost(t, lost, "other")); err == nil {
			t.Errorf("a first list without %s passed", lost)
		}
	}
}

func TestAGuardThatIsOffFailsTheRun(t *testing.T) {
	for want, needsKey := range map[string]bool{"without a key": false, lastDenial: true} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if needsKey && r.Header.Get("Authorization") == "" {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			backend{era: modern}.ServeHTTP(w, r)
		}))
		t.Cleanup(server.Close)
		h := newHost("h", server.URL, modern)
		h.header.Set("Authorization", "Bearer "+keyOf(0))
		if err := h.open(t.Context()); err != nil {
			t.Fatal(err)
		}
		if err := checkGuards(t.Context(), h); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", want, err)
		}
	}
	for spans, sampled := range map[int]bool{0: false, 100: false, 2000: true, 20000: false} {
		if err := checkSpans(spans, 10000); (err == nil) != sampled {
			t.Errorf("%d spans: %v", spans, err)
		}
	}
}

func TestAnIdleSessionMustKeepItsStream(t *testing.T) {
	for want, status := range map[string]int{"405": http.StatusMethodNotAllowed, "ended early": http.StatusOK} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				w.WriteHeader(status)
				return
			}
			backend{era: legacy}.ServeHTTP(w, r)
		}))
		t.Cleanup(server.Close)
		idlers, err := connectIdlers(t.Context(), server.URL, 2)
		idlers.readers.Wait()
		if closeErr := idlers.close(); err == nil {
			err = closeErr
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", want, err)
		}
	}
}
