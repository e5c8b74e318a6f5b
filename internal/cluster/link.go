package cluster

import (
	"bufio"
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// A link begins as an HTTP upgrade on the replica's usual port, and goes on as TLS in which each
// side proves that it has one of cluster.keys. So hosts' tokens cross the network encrypted, and
// whoever gets a dead pod's address learns nothing.
const (
	// LinkPath is the route of ServeLink.
	LinkPath = "/cluster/link"
	upgrade  = "patchbay-link/1"
	linkTime = 3 * time.Second
	welcome  = "\n"

	// What a link carries, as TLS negotiates it.
	carriesRequests = "http/1.1"
	carriesTask     = "patchbay-task/1"
)

// A machine that vanishes closes nothing, so this is how its links are found dead.
var keepAlive = net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: 2 * time.Second, Count: 3}

// credentials are for either side. Possession of the key is all that counts, so no name or date is checked.
func (c *Cluster) credentials(protocols ...string) (*tls.Config, error) {
	seeds := c.Key.Derive("link")
	own, blank := ed25519.NewKeyFromSeed(seeds[0]), &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, blank, blank, own.Public(), own)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: protocols, SessionTicketsDisabled: true,
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: own}},
		ClientAuth:   tls.RequireAnyClientCert, InsecureSkipVerify: true, //nolint:gosec // VerifyConnection does it
		VerifyConnection: func(state tls.ConnectionState) error {
			theirs, _ := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey)
			if !slices.ContainsFunc(seeds, func(seed []byte) bool { return theirs.Equal(ed25519.NewKeyFromSeed(seed).Public()) }) {
				return errors.New("the other side's first key is not among this replica's cluster.keys")
			}
			return nil
		},
	}, err
}

// unreached is the error of a link that was never made.
type unreached struct{ error }

// dial links to a home, and fails if another replica has its URL by now.
func (c *Cluster) dial(ctx context.Context, home, protocol string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, linkTime)
	defer cancel()
	id, location, _ := strings.Cut(home, " ")
	address, err := url.Parse(location)
	if err != nil {
		return nil, unreached{err}
	}
	dialer := net.Dialer{KeepAliveConfig: keepAlive}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), address.Scheme)))
	if err != nil {
		return nil, unreached{err}
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	link, err := c.greet(conn, address, id, protocol)
	if !stop() || err != nil {
		_ = conn.Close()
		return nil, unreached{cmp.Or(ctx.Err(), err)}
	}
	return link, nil
}

func (c *Cluster) greet(conn net.Conn, address *url.URL, id, protocol string) (net.Conn, error) {
	if address.Scheme == "https" {
		// The listener's certificate is for its public name. The handshake inside says who this is.
		conn = tls.Client(conn, &tls.Config{InsecureSkipVerify: true}) //nolint:gosec // see above
	}
	if _, err := fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: %s\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n", LinkPath, address.Host, upgrade); err != nil {
		return nil, err
	}
	// Nothing follows the response until our handshake has begun, so the buffer holds no more.
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, 8<<10)), nil)
	if err != nil {
		return nil, err
	}
	if _ = response.Body.Close(); response.StatusCode != http.StatusSwitchingProtocols {
		return nil, fmt.Errorf("it answered %d, so it is no replica; check cluster.advertise", response.StatusCode)
	}
	config, err := c.credentials(protocol)
	if err != nil {
		return nil, err
	}
	config.ServerName = id
	link := tls.Client(conn, config)
	// Our handshake is over before the other side has judged our key, so that side says a word if it agrees.
	_, err = io.ReadFull(link, make([]byte, len(welcome)))
	return link, err
}

// ServeLink takes a link from another replica.
func (c *Cluster) ServeLink(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Upgrade") != upgrade {
		http.Error(w, "this route is for other replicas", http.StatusNotFound)
		return
	}
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		http.Error(w, "a link needs HTTP/1.1", http.StatusBadRequest)
		return
	}
	_ = conn.SetDeadline(time.Now().Add(linkTime))
	_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+upgrade+"\r\n\r\n") // the handshake then fails as well
	link := tls.Server(conn, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if hello.ServerName != c.id {
			return nil, errors.New("the link is for a replica that had this address before")
		}
		return c.credentials(carriesRequests, carriesTask)
	}})
	if _, err := io.WriteString(link, welcome); err != nil {
		c.Log.Debug("refused a link", "address", r.RemoteAddr, "cause", err)
		_ = conn.Close()
		return
	}
	_ = conn.SetDeadline(time.Time{})
	if link.ConnectionState().NegotiatedProtocol == carriesTask {
		c.serveTask(link)
	} else {
		c.links.take(link)
	}
}

// links is the net.Listener whose connections are the links that carry requests.
type links struct {
	server *http.Server
	conns  chan net.Conn
	closed context.Context
	stop   context.CancelFunc
}

func (l *links) take(link net.Conn) {
	select {
	case l.conns <- struct{ net.Conn }{link}: // wrapped, so that requests do not seem to have come over TLS
	case <-l.closed.Done():
		_ = link.Close()
	}
}

func (l *links) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed.Done():
		return nil, net.ErrClosed
	}
}

func (l *links) Close() error { l.stop(); return nil }

func (l *links) Addr() net.Addr { return &net.TCPAddr{} }

func (l *links) close(ctx context.Context) {
	_ = l.server.Shutdown(ctx) // what is left is cut off
	_ = l.server.Close()
}
