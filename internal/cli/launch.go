package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/patchbay-mcp/patchbay/internal/app"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/demo"
	"github.com/patchbay-mcp/patchbay/internal/process"
	"github.com/patchbay-mcp/patchbay/internal/terminal"
	"github.com/patchbay-mcp/patchbay/telemetry"
)

// launcher is the flags of every command that starts servers.
type launcher struct {
	demo     bool
	logLevel string
	// skipWorkingDir is for a command that hosts start inside other people's repositories.
	skipWorkingDir bool
	// only, if set, stands for the whole config file.
	only *config.Server
	// file is the one that was found at the start. If it goes away, no other may take its place.
	file string
	// reportsOutages is for a command that itself says which servers are down, so that the log need not.
	reportsOutages bool
	screen         *terminal.Screen
}

func (l *launcher) addFlags(cmd *cobra.Command, logLevel string) {
	cmd.Flags().BoolVar(&l.demo, "demo", false, "use two built-in example servers instead of a config")
	cmd.Flags().StringVar(&l.logLevel, "log-level", cmp.Or(os.Getenv("PATCHBAY_LOG_LEVEL"), logLevel), "`LEVEL` of the log: debug, info, warn or error")
}

func (l *launcher) load(cmd *cobra.Command) (*config.Config, error) {
	o := options(cmd)
	o.File, o.SkipWorkingDir, o.NoFile = l.file, l.skipWorkingDir, l.demo || l.only != nil
	if o.NoFile && cmd.Flags().Changed("config") || l.demo && l.only != nil {
		return nil, usageError{errors.New("--config, --demo and --url each say which servers to use; give one of them")}
	}
	c, err := config.Load(o)
	if errors.Is(err, config.ErrNotFound) {
		return nil, fmt.Errorf("%w\npatchbay import writes one from your hosts' files. To try Patchbay without one, add --demo", err)
	} else if err != nil {
		return nil, err
	}
	if l.file = c.Path; l.only != nil {
		c.Servers = []config.Server{*l.only}
	}
	if l.demo {
		self, err := os.Executable()
		if err != nil {
			return nil, err
		}
		for _, name := range demo.Names {
			s := config.NewServer(name)
			s.Command, s.Args, s.Roots = self, []string{"demo-server", name}, config.Roots{}
			c.Servers = append(c.Servers, s)
		}
	}
	return c, nil
}

var errInterrupted = errors.New("interrupted")

// running is a started app and its surroundings.
type running struct {
	*app.App
	config *config.Config
	log    *telemetry.Log
	screen *terminal.Screen
	// stopping ends on SIGINT or SIGTERM, and hurry on another.
	stopping, hurry context.Context
	reload          func() (*config.Config, error)
}

// run starts the app on c, and closes it when use returns.
func (l *launcher) run(cmd *cobra.Command, c *config.Config, use func(running) error) error {
	var level slog.Level
	if level.UnmarshalText([]byte(l.logLevel)) != nil {
		return usageError{errors.New("--log-level must be debug, info, warn or error")}
	}
	r := running{config: c, reload: func() (*config.Config, error) { return l.load(cmd) }}
	r.log = l.newLog(cmd, level)
	r.screen = l.screen
	limitMemory(r.log.Logger)
	paceCollector()

	var watching sync.WaitGroup
	defer watching.Wait()
	var stop, hurry context.CancelFunc
	r.hurry, hurry = context.WithCancel(cmd.Context())
	r.stopping, stop = context.WithCancel(r.hurry)
	defer hurry()
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	// With this, a write to a host that has gone fails instead of killing the process.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	watching.Go(func() {
		for _, end := range []context.CancelFunc{stop, hurry} {
			select {
			case <-signals:
			case <-r.hurry.Done():
			}
			end()
		}
	})

	defer process.Supervise()()
	var err error
	if r.App, err = app.Start(c, version(), r.log); err != nil {
		return err
	}
	for _, warning := range c.Warnings {
		r.log.Warn(warning)
	}
	err = use(r)
	if closeErr := r.Close(); err == nil {
		return closeErr
	}
	return err
}

// follow reloads the config on a change and on SIGHUP, until the function that it returns is called.
func (r running) follow() (stop func()) {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	ctx, cancel := context.WithCancel(r.stopping)
	var following sync.WaitGroup
	following.Go(func() { r.Follow(ctx, r.reload, hangups) })
	following.Go(func() {
		select {
		case <-r.Started():
			debug.FreeOSMemory() // what reading the config and the servers' lists left
		case <-ctx.Done():
		}
	})
	return func() {
		cancel()
		following.Wait()
	}
}

func demoServerCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "demo-server NAME",
		Short:  "Run one of the demo's servers over stdio",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE:   func(cmd *cobra.Command, args []string) error { return demo.Run(cmd.Context(), args[0], version()) },
	}
}
