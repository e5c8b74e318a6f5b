package replicas

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/store/storetest"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
)

// nginxConfig is round robin with no health checks. nginx tries the next replica only for a POST that it has not sent.
const nginxConfig = `
daemon off; master_process off; pid nginx.pid;
events {}
http {
	log_format bodies escape=none '$upstream_addr $status $request_body';
	access_log requests.log bodies;
	client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
	upstream replicas { %s keepalive 16; }
	server {
		listen %s;
		location / {
			proxy_pass http://replicas;
			proxy_http_version 1.1;
			proxy_set_header Connection "";
			proxy_set_header Host $http_host;
		}
	}
}`

type nginx struct{ url, dir string }

func startNginx(t *testing.T, program string, replicas []*harness.Proxy) *nginx {
	servers, address := "", fmt.Sprint("127.0.0.1:", storetest.FreePort(t))
	for _, replica := range replicas {
		servers += "server " + addressOf(replica) + " max_fails=0; "
	}
	n := &nginx{"http://" + address, t.TempDir()}
	if err := os.WriteFile(filepath.Join(n.dir, "nginx.conf"), fmt.Appendf(nil, nginxConfig, servers, address), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(program, "-p", n.dir, "-c", "nginx.conf", "-e", "errors.log")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	awaitReady(t, n.url)
	return n
}

func (n *nginx) log(name string) string {
	text, _ := os.ReadFile(filepath.Join(n.dir, name))
	return string(text)
}

func awaitReady(t testing.TB, origin string) {
	t.Helper()
	harness.Eventually(t, origin+" is ready", func() bool {
		response, err := http.Get(origin + "/readyz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}
