package replicas

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
)

const ticketOfTheDead = "the replica that held this call has stopped"

// withKeys is the fleet's config with other cluster.keys.
func (f *fleet) withKeys(keys ...string) harness.Map {
	config := maps.Clone(f.config)
	config["cluster"] = harness.Map{"keys": keys}
	return config
}

func TestWhatADeadReplicaHeldEndsInAnError(t *testing.T) {
	t.Parallel()
	s, config := newStage(t)
	f := startFleet(t, 2, config)
	owner, other := f.replicas[0], f.replicas[1]
	session, modern := anasSession(t, owner), hostAt(t, other, wire.Modern, "ana")
	retry := paused(t, hostAt(t, owner, wire.Modern, "ana"), "old__ask", 1)
	task := beginTask(t, hostAt(t, owner, wire.Modern, "ana"), "lost")

	next, _ := session.stream(other, http.MethodPost, toolCall(holding("new", "streamed", true)))
	next()
	plain := make(chan string, 1)
	go func() {
		plain <- whole(session.send(other, http.MethodPost, toolCall(holding("new", "plain", false)), "Accept", "application/json")) //nolint:bodyclose // send does
	}()
	harness.Receive(t, "the call", s.gate("plain"))
	f.kill(0)
	says(t, "a call with a stream", next().Data, `"id":7`, "it may have run")
	if event := next(); event.Data != "" {
		t.Errorf("after its error came %s", event.Data)
	}
	says(t, "a call without", harness.Receive(t, "the call's end", plain), "200 OK", `"id":7`, "it may have run")

	allIsGone := func(when string) {
		says(t, "the session, "+when, session.post(other, echoCall), "404")
		says(t, "the ticket, "+when, said(modern.Round(t.Context(), wire.CallTool, retry)), "tool error", ticketOfTheDead)
		says(t, "the task, "+when, taskStatus(t, modern, wire.GetTask, task), "unknown task")
	}
	allIsGone("with nothing at the address")

	// This one plays along as far as it can without the key.
	var heard harness.Output
	impostor := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = r.Write(&heard)
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+r.Header.Get("Upgrade")+"\r\n\r\n")
		certificate, _ := tls.X509KeyPair(loopbackCertificate(t))
		_, _ = io.Copy(&heard, tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{certificate}}))
	}))
	_ = impostor.Listener.Close()
	var err error
	if impostor.Listener, err = net.Listen("tcp", addressOf(owner)); err != nil {
		t.Fatal(err)
	}
	impostor.Start()
	allIsGone("with another program there")
	impostor.Close()
	if text := heard.String(); !strings.Contains(text, "/cluster/link") || strings.Contains(text, stageKey("ana")) || strings.Contains(text, session.id) {
		t.Errorf("the other program heard %q, want a greeting and no more", text)
	}
	other.AwaitLog("not among this replica's cluster.keys")

	f.revive(0)
	allIsGone("with a new replica there")
	says(t, "a session of the new one", anasSession(t, f.replicas[0]).post(other, echoCall), "seven")

	harness.Eventually(t, "the ticket's refusal is on record", func() bool {
		return slices.ContainsFunc(other.Trail(), func(entry wire.JSON) bool { return strings.Contains(entry.Get("error").Text(), ticketOfTheDead) })
	})

	// It can read the fleet's names, and trusts the fleet. The fleet does not know the key that it shows.
	outsider := harness.Serve(t, f.withKeys("a key that the fleet does not have", clusterKey))
	says(t, "through a replica with another key", anasSession(t, other).post(outsider, echoCall), "404")
	says(t, "to a replica with another key", anasSession(t, outsider).post(other, echoCall), "404")
}

func TestKeysRotateAndTheStoreStopsUnderLiveWork(t *testing.T) {
	t.Parallel()
	const newKey = "the key that takes the place of the first"
	s, config := newStage(t)
	f := startFleet(t, 2, config)
	// begin starts work on one replica, and returns what goes on with it through the other.
	begin := func(at int) func(when string) {
		owner, other := f.replicas[at], f.replicas[1-at]
		session, id, notices := anasSession(t, owner), wire.NewID(), make(chan wire.JSON, 1)
		retry := paused(t, hostAt(t, owner, wire.Modern, "ana"), "kept__ask", 1)
		maker := stageHost(wire.LatestLegacy, "ana")
		maker.Notice = func(method string, params wire.JSON) {
			if method == wire.LegacyTaskStatus {
				notices <- params
			}
		}
		task := beginTask(t, join(t, "http", owner.URL, maker), id)
		return func(when string) {
			says(t, "a session "+when, session.post(other, echoCall), "seven")
			says(t, "a ticket "+when, said(hostAt(t, other, wire.Modern, "ana").Request(t.Context(), wire.CallTool, retry)), "ana and ana")
			says(t, "a task "+when, taskStatus(t, hostAt(t, other, wire.LatestLegacy, "ana"), wire.GetTask, task), "input_required")
			s.task(id).conn.Send(`{"jsonrpc":"2.0","method":"` + wire.LegacyTaskStatus + `","params":` + string(s.task(id).state()) + `}`)
			says(t, "a task's notice "+when, harness.Receive(t, "a notice", notices), task.Get("taskId").Text())
		}
	}
	oldest := anasSession(t, f.replicas[0])
	for step, keys := range [][]string{{clusterKey, newKey}, {newKey, clusterKey}, {newKey}} {
		for i, replica := range f.replicas {
			first, second := begin(0), begin(1)
			replica.Configure(f.withKeys(keys...))
			harness.Eventually(t, "the config is reloaded", func() bool { return strings.Count(replica.Log.String(), "config reloaded") > step })
			when := "once replica " + string(wire.Int(int64(i))) + " has " + strings.Join(keys, " and ")
			first(when)
			second(when)
		}
	}
	says(t, "a session under the key that is gone", oldest.post(f.replicas[1], echoCall), "404")

	goOn, modern := begin(0), hostAt(t, f.replicas[1], wire.Modern, "ana")
	consent := paused(t, modern, "new__sure", 2)
	f.db.Stop()
	f.replicas[1].AwaitLog("the store cannot be reached")
	goOn("from before the store stopped")
	begin(1)("begun without the store")
	says(t, "a consent without the store", said(modern.Round(t.Context(), wire.CallTool, consent)), "tool error", "store is down")
	f.db.Resume()
	harness.Eventually(t, "the consent is taken", func() bool { return strings.HasPrefix(said(modern.Round(t.Context(), wire.CallTool, consent)), "on ") })
}

func loopbackCertificate(t *testing.T) (certificate, key []byte) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Error(err)
	}
	key, _ = x509.MarshalPKCS8PrivateKey(private)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
}

func TestReplicasWithTLSReachEachOther(t *testing.T) {
	t.Parallel()
	s, config := newStage(t)
	file := filepath.Join(t.TempDir(), "both.pem")
	certificate, key := loopbackCertificate(t)
	if err := os.WriteFile(file, append(key, certificate...), 0o600); err != nil {
		t.Fatal(err)
	}
	config["tls"] = harness.Map{"cert": file, "key": file}
	f, roots := startFleet(t, 2, config), x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}}
	t.Cleanup(client.CloseIdleConnections)
	session := openSession(t, client, f.replicas[0], stageKey("ana"), wire.LatestLegacy)
	says(t, "a call", session.post(f.replicas[1], echoCall), "seven")
	next, _ := session.stream(f.replicas[1], http.MethodPost, toolCall(holding("new", "secure", true)))
	says(t, "its progress", next().Data, "held")
	s.gate("secure") <- harness.Receive(t, "the call", s.gate("secure"))
	says(t, "its result", next().Data, "let go")
}

// BenchmarkForwarding times one call of a session at its owner, and through another replica.
func BenchmarkForwarding(b *testing.B) {
	_, config := newStage(b)
	f := startFleet(b, 2, config)
	session := anasSession(b, f.replicas[0])
	for i, name := range []string{"direct", "forwarded"} {
		b.Run(name, func(b *testing.B) {
			session.t = b
			for b.Loop() {
				says(b, "the result", session.post(f.replicas[i], echoCall), "seven")
			}
		})
	}
}
