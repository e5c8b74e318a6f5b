package hosts

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
)

func TestNoPartOfASecretStaysInTheConfig(t *testing.T) {
	t.Parallel()
	env := map[string]string{
		"CONNECTION": "Server=a;Password=s3cret s3cret;Database=shown", "JSON": `{"password":"s3cret\"s3cret","user":"shown"}`,
		"NESTED": `{\"token\":\"s3cret\",\"user\":\"shown\"}`, "DATABASE_URI": "postgresql://ana:s3cret/s3cret@shown/db",
		"REMOTE": "https://s3cret@shown/x.git", "WEBHOOK_URL": "https://hooks.example.com/services/T1/B1/s3cret",
		"GOOGLE_CREDS": "s3cret", "clientSecretValue": "s3cret",
	}
	args := []string{
		"--password=s3cret s3cret", "--api-key=s3cret&s3cret", "--secret=s3cret's3cret", "-e", "DB_PASSWORD=s3cret;s3cret",
		"--header", "Cookie: a=s3cret; b=s3cret", "--no-auth", "shown", "--auth", "oauth", "TOKEN=s3cret npx shown",
	}
	text, err := json.Marshal(object{"mcpServers": object{"a": object{"command": "x", "args": args, "env": env}}})
	expect.Must(t, err)
	d, servers := imported(t, job(machine(t, map[string]string{desktop: string(text)})))
	if strings.Contains(string(d.Text), "s3cret") || strings.Count(string(d.Text), "shown") != 7 {
		t.Errorf("the config hides the wrong values:\n%s", d.Text)
	}
	expect.Says(t, string(d.Text), "--auth, oauth")
	same(t, "env", servers["a"].Env, env)
	same(t, "args", servers["a"].Args, args)
}
