package kubernetes_test

import (
	"crypto/rand"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/store/storetest"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

const (
	chart    = "../../docker/helm/patchbay"
	team     = "--values=../../docker/helm/team.yaml"
	single   = "--values=testdata/single.yaml"
	endpoint = "http://127.0.0.1:7373/mcp"
)

func (c *client) render(values ...string) string {
	c.t.Helper()
	return c.run("", "helm", append([]string{"template", "patchbay", chart}, values...)...)
}

// install applies the chart, a pod of it, and the Secret with the server's token.
func (c *client) install(values ...string) (all objects, pod object) {
	all = append(c.apply(c.render(values...)), c.createSecret("tokens", map[string]string{"crm-token": "the-token"}))
	return all, c.createPod(all.find(c.t, "StatefulSet", "patchbay"))
}

func testSingle(t *testing.T, c *client) {
	all, created := c.install(single)
	server := startCRM(t).URL()
	p := layOut(t, created, all, server)
	p.checkGrace(p.Lifecycle.PreStop.Sleep.Seconds)
	p.start()
	p.exec("check")
	if got := p.get("http", 7373, "/mcp"); got != http.StatusUnauthorized {
		t.Errorf("a request with no key got %d", got)
	}
	if p.get("http", 9464, "/metrics") != 0 {
		t.Error("the metrics port is open")
	}
	key := p.exec("keys", "new", "ana")
	wantToken(t, p.connect(endpoint, &peer.Host{Revision: wire.Modern, Key: key}), "crm__token", "the-token")
	expect.Must(t, p.stop())

	c.run("", "kubectl", "delete", "pod/patchbay-0")
	all, created = c.install(single, "--set=store.secret=patchbay,cluster.secret=patchbay,store.move=true")
	all = append(all, c.createSecret("patchbay", map[string]string{"url": storetest.Start(t).URL, "key": rand.Text()}))
	next := layOut(t, created, all, server)
	expect.Must(t, os.CopyFS(next.root+"/var/lib/patchbay", os.DirFS(p.root+"/var/lib/patchbay")))
	if moved := next.exec(next.InitContainers[0].Args...); !regexp.MustCompile(`pinned servers +1 `).MatchString(moved) {
		t.Errorf("the pins were not moved:\n%s", moved)
	}
	next.start()
	wantToken(t, next.connect(endpoint, &peer.Host{Revision: wire.Modern, Key: key}), "crm__token", "the-token")
}

func testTeam(t *testing.T, c *client) {
	all, created := c.install(team)
	checkWiring(t, all, created)
	checkIngress(t, all.find(t, "Ingress", "patchbay"), true, "nginx.ingress.kubernetes.io/", map[string]string{
		"proxy-buffering": "off", "proxy-body-size": "32m", "proxy-read-timeout": "3600",
	})

	all = append(all, c.createSecret("patchbay", map[string]string{"url": storetest.Start(t).URL, "key": rand.Text() + "\n"}))
	server := startCRM(t).URL()
	first, second := layOut(t, created, all, server), layOut(t, created, all, server)
	first.start()
	second.start()
	if first.Lifecycle.PreStop.Sleep.Seconds == 0 {
		t.Error("load balancers get no time to take a pod out")
	}
	if got := first.get("http", first.port("metrics"), "/metrics"); got != http.StatusOK {
		t.Errorf("the metrics port gave %d", got)
	}

	// The second replica can serve this session only by reaching the first at the address that it advertises.
	host := first.connect(endpoint, &peer.Host{Revision: wire.LatestLegacy, Key: second.exec("keys", "new", "ana")})
	request, err := http.NewRequestWithContext(harness.Context(t), http.MethodPost, second.moved.Replace(endpoint), strings.NewReader(`{"jsonrpc":"2.0","id":"a","method":"ping"}`))
	expect.Must(t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + host.Key}, "Mcp-Session-Id": {host.Session()}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	expect.Must(t, err)
	if _ = response.Body.Close(); response.StatusCode != http.StatusOK {
		t.Errorf("the other replica answered %s", response.Status)
	}
	wantToken(t, host, "crm__token", "the-token")
	expect.Must(t, first.stop())
	expect.Must(t, second.stop())
}

func testUnusual(t *testing.T, c *client) {
	all, created := c.install(team, "--values=testdata/unusual.yaml")
	checkWiring(t, all, created)
	checkIngress(t, all.find(t, "Ingress", "patchbay"), false, "nginx.org/", map[string]string{
		"proxy-buffering": "False", "client-max-body-size": "64m", "proxy-read-timeout": "2h", "ssl-services": "patchbay",
	})

	certificate, key := newCertificate(t)
	all = append(all, c.createSecret("certificate", map[string]string{"tls.crt": certificate, "tls.key": key}),
		c.createSecret("patchbay", map[string]string{"url": storetest.Start(t).URL, "key": rand.Text()}))
	p := layOut(t, created, all, startCRM(t).URL())
	p.checkGrace(0)
	p.start()
	p.awaitLog("joining the cluster")
	expect.Must(t, p.stop())
}

func testUpgrade(t *testing.T, c *client) {
	upgrade := func(values ...string) string {
		c.run("", "helm", append([]string{"upgrade", "--install", "patchbay", chart, single}, values...)...)
		return specOf[workloadSpec](t, decode(t, c.run("", "kubectl", "get", "statefulset/patchbay", "--output=json"))[0]).Template.Metadata.Annotations["checksum/restart-settings"]
	}
	// The API server would refuse an upgrade that changed the selector or the volume's claim.
	if upgrade() == upgrade(team) {
		t.Error("adding a store leaves the pods running")
	}

	template := func(values ...string) string {
		_, pod, _ := strings.Cut(c.render(append(values, team, "--show-only=templates/statefulset.yaml")...), "\n  template:")
		return pod
	}
	before := template()
	for change, replaces := range map[string]bool{
		"config.servers.crm.timeout=1m,cluster.keys={key,next},replicas=5": false,
		"config.limits.header_timeout=5s":                                  true,
		"store.key=other":                                                  true,
	} {
		if got := template("--set="+change) != before; got != replaces {
			t.Errorf("%s replaces the pods: %t", change, got)
		}
	}
}

// checkWiring follows the selectors and ports, which the API server takes on trust.
func checkWiring(t *testing.T, all objects, created object) {
	labels, patchbay := created.Metadata.Labels, specOf[podSpec](t, created).Containers[0]
	monitor := specOf[struct {
		JobLabel  string
		Selector  selector
		Endpoints []struct{ Port string }
	}](t, all.find(t, "ServiceMonitor", "patchbay"))
	var jobs []string
	for _, name := range []string{"patchbay", "patchbay-pods"} {
		service := all.find(t, "Service", name)
		spec := specOf[struct {
			Selector map[string]string
			Ports    []struct{ Name, TargetPort string }
		}](t, service)
		for _, port := range spec.Ports {
			if !(selector{spec.Selector}).selects(labels) || patchbay.port(port.TargetPort) == 0 {
				t.Errorf("the port %s of %s leads nowhere", port.Name, name)
			}
			if monitor.Selector.selects(service.Metadata.Labels) && port.Name == monitor.Endpoints[0].Port {
				jobs = append(jobs, service.Metadata.Labels[monitor.JobLabel])
			}
		}
	}
	if !slices.Equal(jobs, []string{"patchbay"}) {
		t.Errorf("a pod is scraped as %q, and the alert rules expect patchbay", jobs)
	}
	if !specOf[struct{ Selector selector }](t, all.find(t, "PodDisruptionBudget", "patchbay")).Selector.selects(labels) {
		t.Error("the disruption budget misses the pods")
	}

	type peers []struct{ PodSelector selector }
	type rule struct {
		From, To peers
		Ports    []struct{ Port int }
	}
	policy := specOf[struct {
		PodSelector     selector
		Ingress, Egress []rule
	}](t, all.find(t, "NetworkPolicy", "patchbay"))
	joinsReplicas := func(r rule) bool {
		others := slices.Concat(r.From, r.To)
		return len(others) > 0 && others[0].PodSelector.selects(labels) && r.Ports[0].Port == patchbay.port("mcp")
	}
	if !policy.PodSelector.selects(labels) || !slices.ContainsFunc(policy.Ingress, joinsReplicas) || !slices.ContainsFunc(policy.Egress, joinsReplicas) {
		t.Error("the network policy misses the pods, or keeps them apart")
	}
	if slices.ContainsFunc(policy.Ingress, func(r rule) bool { return len(r.From) == 0 }) {
		t.Error("the network policy admits everyone")
	}
}

func checkIngress(t *testing.T, ingress object, console bool, prefix string, annotations map[string]string) {
	for key, want := range annotations {
		if got := ingress.Metadata.Annotations[prefix+key]; got != want {
			t.Errorf("%s is %q, want %q", prefix+key, got, want)
		}
	}
	type path struct{ Path string }
	paths := specOf[struct {
		Rules []struct{ HTTP struct{ Paths []path } }
	}](t, ingress).Rules[0].HTTP.Paths
	for route, public := range map[string]bool{
		"/mcp": true, "/mcp/sales": true, "/servers/crm/mcp": true, "/sse": true, "/ws": true, "/v1/tools/call": true,
		"/.well-known/oauth-protected-resource/mcp": true, "/oauth/callback": true, "/connect/crm": true,
		"/cluster/link": false, "/metrics": false, "/ui/trail": console, "/api/overview": console,
	} {
		if got := slices.ContainsFunc(paths, func(p path) bool { return strings.HasPrefix(route, p.Path) }); got != public {
			t.Errorf("the ingress passes %s: %t", route, got)
		}
	}
}

func TestMistakenValuesAreRefusedWithARemedy(t *testing.T) {
	t.Parallel()
	c := newClient(t)
	for mistakes, wants := range map[string][]string{
		"image.tag=,config.auth.required=false,replicas=2":                         {"set image.repository and image.tag", "there is no auth", "set store.secret", "set cluster.secret"},
		"persistence.enabled=false,secrets={other},store.move=true":                {"set persistence.enabled=true", "store.move needs", "the Secret tokens, which is not mounted"},
		"config.listen=:80,config.limits.shutdown_grace=1m":                        {"use service.port", "use shutdown.graceSeconds"},
		"ingress.enabled=true,serviceMonitor.enabled=true":                         {"set ingress.host", "in networkPolicy.ingressController", "in networkPolicy.monitoring"},
		"replicaCount=2,ingress.hots=a,config.server.a=b,ingress.controller=nginx": {"replicaCount", "hots", "server", "f5-nginx"},
	} {
		_, err := c.try("", "helm", "template", "patchbay", chart, single, "--set", mistakes)
		if err == nil {
			t.Errorf("%s was taken", mistakes)
			continue
		}
		_, message, _ := strings.Cut(err.Error(), "\n") // the first line has the command
		for _, want := range wants {
			if !strings.Contains(message, want) {
				t.Errorf("the refusal lacks %q: %v", want, err)
			}
		}
	}
}
