package app

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/config"
)

const (
	pollInterval = 300 * time.Millisecond
	// A largeFile, such as an OpenAPI document, costs too much to read at each poll, so its size and time stand for it.
	largeFile = 256 << 10
)

// Follow reloads the config whenever its files change or forced receives, until ctx ends.
//
// It compares content, so a ConfigMap's swap of a symbolic link counts, and it
// waits until two looks agree, so that a half-written file does not.
func (a *App) Follow(ctx context.Context, load func() (*config.Config, error), forced <-chan os.Signal) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	applied, failure := a.loaded, ""
	for seen, tick := applied, 0; ; tick++ {
		select {
		case <-ctx.Done():
			return
		case <-forced:
			seen, failure = a.fingerprint(), ""
		case <-ticker.C:
			before := seen
			// A config that failed may be waiting for a file that it names.
			if seen = a.fingerprint(); seen != before || seen == applied && (failure == "" || tick%4 != 0) {
				continue
			}
		}
		// If the new config names other files, it is loaded once more, to no effect.
		edited := applied != seen
		applied = seen
		next, err := load()
		if err == nil {
			err = a.Reload(next)
		}
		if err == nil {
			failure = ""
		} else if edited || err.Error() != failure {
			failure = err.Error()
			a.log.Error("the config was not reloaded; the former one stays in force", "cause", err)
			a.record(audit.Event{Method: "config/reload", Name: a.current.Load().config.Path, Err: err})
		}
	}
}

func (a *App) fingerprint() (sum [sha256.Size]byte) {
	h := sha256.New()
	for _, path := range a.current.Load().config.Files {
		// A pipe, as from a shell's <(…), can be read only once.
		switch info, err := os.Stat(path); {
		case err != nil || !info.Mode().IsRegular():
		case info.Size() > largeFile:
			_, _ = fmt.Fprintf(h, "%q %d %d\n", path, info.Size(), info.ModTime().UnixNano())
		default:
			content, err := os.ReadFile(path)
			_, _ = fmt.Fprintf(h, "%q %v %x\n", path, err, sha256.Sum256(content))
		}
	}
	h.Sum(sum[:0])
	return sum
}

// Reload puts another config in force. Servers that it leaves unchanged keep
// their connections, and calls in flight finish where they began.
func (a *App) Reload(next *config.Config) error {
	a.applying.Lock()
	defer a.applying.Unlock()
	former := a.current.Load()
	if a.stopping.Load() {
		return errors.New("the proxy is shutting down")
	}
	if err := a.keepFixedSettings(former.config, next); err != nil {
		return err
	}
	if err := a.rotateKeys(former.config, next); err != nil {
		return err
	}
	for _, warning := range next.Warnings {
		a.log.Warn(warning)
	}
	// Calls in flight may still carry the former secrets.
	both := append(secrets(next), secrets(former.config)...)
	a.log.SetSecrets(both)
	// The change is on record under the settings that it replaces.
	a.recordReload(former.config, next)
	a.journal.Update(auditSettings(next, both))

	// Whatever guards a new server is in force before that server is.
	a.auth.Update(next)
	a.proxy.Update(a.proxySettings(next))
	a.updateGuards(next)
	a.swap(a.prepare(next, time.Now()))
	a.updateSinks()
	a.log.Info("config reloaded", "servers", len(next.Servers))
	return nil
}

// keepFixedSettings takes back what cannot change while the process runs, and says so.
func (a *App) keepFixedSettings(former, next *config.Config) error {
	needsRestart := func(key string, changed bool) {
		if changed {
			a.log.Warn("this setting needs a restart; its former value stays in force", "setting", key)
		}
	}
	// The new config was checked against its own listener, which is not the one that is open.
	if !former.OnLoopback() && !next.Auth.On() && !next.Auth.AllowAnonymous {
		return fmt.Errorf("it has no auth, and listen stays %s until a restart", former.Listen)
	}
	// Taking out the last key must not let everyone in.
	if former.Auth.On() && !next.Auth.On() && !next.Auth.AllowAnonymous {
		a.log.Warn("turning auth off needs a restart; until then credentials are still required")
		next.Auth.Required = true
		for i, s := range next.Servers {
			if running, _ := a.current.Load().find(s.Name); s.Command != "" {
				next.Servers[i].Roots.Host = s.Roots.Host && running.Roots.Host
			}
		}
	}
	needsRestart("listen", next.Listen != former.Listen)
	needsRestart("data_dir", next.DataDir != former.DataDir)
	needsRestart("limits.header_timeout", next.Limits.HeaderTimeout != former.Limits.HeaderTimeout)
	needsRestart("telemetry.metrics_listen", next.MetricsListen != former.MetricsListen)
	if (next.TLS.Cert == "") != (former.TLS.Cert == "") {
		needsRestart("tls", true)
		next.TLS = former.TLS
	}
	needsRestart("store.url", next.StoreURL != former.StoreURL)
	needsRestart("cluster.advertise", next.Cluster.Advertise != former.Cluster.Advertise)
	if (len(next.Cluster.Keys) == 0) != (len(former.Cluster.Keys) == 0) {
		needsRestart("cluster.keys", true)
		next.Cluster.Keys = former.Cluster.Keys
	}
	next.MetricsListen, next.StoreURL, next.Cluster.Advertise = former.MetricsListen, former.StoreURL, former.Cluster.Advertise
	next.Listen, next.DataDir, next.Limits.HeaderTimeout = former.Listen, former.DataDir, former.Limits.HeaderTimeout
	return nil
}
