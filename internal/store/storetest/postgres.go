// Package storetest runs PostgreSQL for tests.
package storetest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Postgres is a server of one test's own, on loopback.
type Postgres struct {
	// URL names an empty database.
	URL string

	t        testing.TB
	bin, dir string
	port     int
	server   *exec.Cmd
}

// Start runs a server until the test ends. It skips the test unless
// TEST_POSTGRES_BIN names the folder of initdb, as .ci/run has it.
func Start(t testing.TB) *Postgres {
	t.Helper()
	p := &Postgres{t: t, bin: os.Getenv("TEST_POSTGRES_BIN")}
	if p.bin == "" {
		t.Skip("set TEST_POSTGRES_BIN to the folder of initdb, such as /usr/lib/postgresql/15/bin")
	}
	// PostgreSQL refuses to run as root, and another user cannot enter a test's own folder.
	dir, err := os.MkdirTemp("", "patchbay-postgres-")
	p.must(err)
	p.dir = filepath.Join(dir, "data")
	t.Cleanup(func() {
		p.Stop()
		_ = os.RemoveAll(dir)
	})
	initdb := p.command("initdb", "--username=patchbay", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
	p.must(unprivileged(initdb, dir))
	if output, err := initdb.CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, output)
	}
	p.port = FreePort(t)
	p.URL = fmt.Sprintf("postgres://patchbay@127.0.0.1:%d/postgres?sslmode=disable", p.port)
	p.Resume()
	return p
}

// FreePort returns a loopback port that can be closed and opened again: it is below those that the system hands out.
func FreePort(t testing.TB) int {
	for range 100 {
		port := 10000 + rand.IntN(20000)
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			_ = listener.Close()
			return port
		}
	}
	t.Fatal("there is no free port")
	return 0
}

func (p *Postgres) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *Postgres) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(p.bin, name), append([]string{"-D", p.dir}, args...)...)
	cmd.Dir = filepath.Dir(p.dir)
	return cmd
}

// Resume starts a stopped server, and returns once it takes connections.
func (p *Postgres) Resume() {
	p.t.Helper()
	p.server = p.command("postgres", "-h", "127.0.0.1", "-p", strconv.Itoa(p.port), "-k", "", "-F", "-c", "shared_buffers=16MB")
	p.must(unprivileged(p.server, p.server.Dir))
	p.must(p.server.Start())
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		conn, err := pgconn.Connect(context.Background(), p.URL)
		if err == nil {
			p.must(conn.Close(context.Background()))
			return
		} else if time.Now().After(deadline) {
			p.t.Fatalf("PostgreSQL did not start: %v", err)
		}
	}
}

// Stop ends the server and its connections.
func (p *Postgres) Stop() {
	if p.server != nil && p.server.Process != nil {
		_ = p.server.Process.Signal(os.Interrupt)
		_ = p.server.Wait()
	}
	p.server = nil
}
