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
	expect.Alike(t, "env", servers["a"].Env, env)
	expect.Alike(t, "args", servers["a"].Args, args)
}

func TestAPasswordUnderAShortFlagIsToldFromAPortOrAPackage(t *testing.T) {
	t.Parallel()
	const hidden, kept, doubted = "hidden", "kept", "doubted"
	for line, want := range map[string]string{
		"curl|-u|ana:s3cret":                                     hidden,
		"x|--user=ana@example.com:s3cret:s3cret":                 hidden,
		"x|-uana:s3cret":                                         hidden,
		"npx|-y|-p|one|db|-p|s3cret s3cret|-U|ana":               hidden,
		"mysql|-uana|-ps3cret":                                   hidden,
		"sh|-c|curl -u 'ana:s3cret s3cret' a; db -u a -p s3cret": hidden,
		"docker|run|-p|8080:80|db|-u|ana|-p|s3cret":              hidden,
		"npx|-y|-p|@scope/one|-p|two|server|-u|ana":              kept,
		"uvx|-p|3.12|server":                                     kept,
		"x|-p|8080|-u|https://example.com:8443":                  kept,
		"x|-u|db.example.com:5432|-p|/srv/project":               kept,
		"x|-u|ana|-port|1|-p|--verbose":                          kept,
		"docker|run|-u|1000:1000|-p|127.0.0.1:80:80/tcp|image":   kept,
		"docker|run|--user|node:node|image":                      kept,
		"x|-p|hunter":                                            doubted,
		"python|-u|server.py|-p|hunter":                          doubted,
		"x|-u|ana|-p|1234":                                       doubted,
		"x|-u|ana|-pHunter2":                                     doubted,
	} {
		words := strings.Split(line, "|")
		text, err := json.Marshal(object{"mcpServers": object{"a": object{"command": words[0], "args": words[1:]}}})
		expect.Must(t, err)
		d, servers := imported(t, job(machine(t, map[string]string{desktop: string(text)})))
		expect.Alike(t, line, servers["a"].Args, words[1:])
		expect.Omits(t, line, string(d.Text), "s3cret")
		expect.Equal(t, line+" has a private file", d.Secrets() > 0, want == hidden)
		expect.Equal(t, line+" has a note", strings.Contains(strings.Join(d.Servers[0].Notes, " "), "follows -p"), want == doubted)
	}
}
