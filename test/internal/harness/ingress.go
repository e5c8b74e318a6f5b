package harness

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httputil"
)

// Buffered has a reverse proxy read each request whole before it forwards it, as nginx does.
// Otherwise net/http closes the request's body when the reply begins. On a busy machine the
// transport may not have seen that body's end yet, and then cuts the reply short.
func Buffered(proxy *httputil.ReverseProxy) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		r = r.WithContext(r.Context())
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	})
}
