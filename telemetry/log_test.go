package telemetry

import (
	"io"
	"log/slog"
	"net/url"
	"strings"
	"testing"
	"time"
)

func TestAPeersTextCannotDriveTheTerminal(t *testing.T) {
	var out strings.Builder
	NewLog(&out, slog.LevelInfo, true).Info("a\x1b[2J\nb", "line", "é\u009b2J\u202e")
	if want := `a\u001b[2J\u000ab {"line": "é\u009b2J\u202e"}` + "\n"; !strings.HasSuffix(out.String(), want) {
		t.Errorf("got %q", out.String())
	}
}

func TestALoggersOwnFieldsAreMasked(t *testing.T) {
	var out strings.Builder
	log := NewLog(&out, slog.LevelInfo, false)
	log.SetSecrets([]string{"hunter2hunter2"})
	log.With("issuer", "https://id.example/hunter2hunter2").Info("up")
	if !strings.Contains(out.String(), `"issuer":"https://id.example/[redacted]"`) {
		t.Errorf("got %s", out.String())
	}
}

type lateValue string

func (v lateValue) LogValue() slog.Value { return slog.StringValue(string(v)) }

func TestTextIsMaskedWhateverHoldsIt(t *testing.T) {
	const secret = "hunter2hunter2"
	for _, c := range []struct {
		value any
		want  string
	}{
		{slog.GroupValue(slog.Group("inner", "key", secret, "n", 1)), `{"inner":{"key":"[redacted]","n":1}}`},
		{lateValue(secret), `"[redacted]"`},
		{&url.URL{Scheme: "postgres", User: url.UserPassword("ana", "pw"), Host: "db"}, `"postgres://ana:[redacted]@db"`},
		{(*url.URL)(nil), `"<nil>"`},
		{time.Second, `"1s"`},
	} {
		var out strings.Builder
		log := NewLog(&out, slog.LevelInfo, false)
		log.SetSecrets([]string{secret})
		log.Info("up", "value", c.value)
		if !strings.Contains(out.String(), `"value":`+c.want) {
			t.Errorf("a %T gives %swant %s", c.value, out.String(), c.want)
		}
	}
}

func TestEachLineOfASecretIsMasked(t *testing.T) {
	log := NewLog(io.Discard, slog.LevelInfo, false)
	log.SetSecrets([]string{"line-one-of-it\r\nline-two-of-it\n}"})
	if got := log.Mask("} line-two-of-it"); got != "} [redacted]" {
		t.Errorf("got %q", got)
	}
}
