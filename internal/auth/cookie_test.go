package auth

import (
	"crypto/sha256"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/seal"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

func TestUseRenewsAVisitByKeyButNoneByTheProvider(t *testing.T) {
	a, _ := start(t)
	var err error
	a.options.Key, err = seal.Load(filepath.Join(t.TempDir(), "seal.key"))
	expect.Must(t, err)
	sum, unknown := sha256.Sum256([]byte("ana's key")), sha256.Sum256(nil)
	a.Update(&config.Config{Auth: config.Auth{Keys: []config.Key{{User: "ana", SHA256: sum}}}})
	for name, c := range map[string]struct {
		visit             visit
		left              time.Duration
		admitted, renewed bool
	}{
		"by key, fresh":          {visit{Key: sum[:]}, visitTime, true, false},
		"by key, near its end":   {visit{Key: sum[:]}, visitTime / 3, true, true},
		"by key, ended":          {visit{Key: sum[:]}, -time.Second, false, false},
		"by a key that has gone": {visit{Key: unknown[:]}, visitTime / 3, false, false},
		"by the provider":        {visit{Who: &wire.Identity{User: "ana"}}, visitTime / 3, true, false},
	} {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/ui/", nil)
		r.AddCookie(&http.Cookie{Name: visitCookie, Value: wrap(a.options.Key, c.visit, time.Now().Add(c.left), a.visitBinding(r, a.current.Load())...)})
		_, admitted := a.Visitor(w, r)
		if renewed := w.Header().Get("Set-Cookie") != ""; admitted != c.admitted || renewed != c.renewed {
			t.Errorf("%s: admitted %t, renewed %t", name, admitted, renewed)
		}
	}
}
