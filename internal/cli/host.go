package cli

import (
	"context"
	"fmt"
	"io"
	"math"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// cliClient is the command line's name in the trail.
const cliClient = "patchbay-cli"

func addProfileFlag(cmd *cobra.Command, profile *string) {
	cmd.Flags().StringVar(profile, "profile", "", "see the tools as the config's profile `NAME` shows them")
}

func checkProfile(c *config.Config, profile string) error {
	if _, known := c.Profiles[profile]; known || profile == "" {
		return nil
	}
	if len(c.Profiles) == 0 {
		return usageError{fmt.Errorf("there is no profile %q; add it under profiles in the config", profile)}
	}
	return usageError{fmt.Errorf("there is no profile %q; the config has %s%s", profile, strings.Join(profileNames(c), ", "), didYouMean(profile, profileNames(c)))}
}

// hostFlags are those of the commands that act as a host, of a config's servers or of a running proxy.
type hostFlags struct {
	launcher
	remote  remoteFlags
	profile string
}

func (f *hostFlags) add(cmd *cobra.Command) {
	f.remote.add(cmd, "ask the running proxy at `URL` instead of starting a config's servers")
	addProfileFlag(cmd, &f.profile)
	f.addFlags(cmd, "warn")
}

func (f *hostFlags) config(cmd *cobra.Command) (*config.Config, error) {
	if f.reportsOutages = f.remote.url != ""; f.reportsOutages && f.profile != "" {
		return nil, usageError{errRemoteProfile}
	}
	c, err := f.remote.load(cmd, &f.launcher)
	if err != nil {
		return nil, err
	}
	if f.only != nil {
		// That proxy keeps the pins. Here every URL would be held against those of the one before.
		c.Pinning = "off"
	}
	return c, checkProfile(c, f.profile)
}

// connect starts the app, and gives use a host that goes through the same entrance and steps as any other.
func (f *hostFlags) connect(cmd *cobra.Command, c *config.Config, use func(*host) error) error {
	return f.run(cmd, c, func(r running) error {
		if err := f.remote.await(r); err != nil {
			return err
		}
		requests, send := io.Pipe()
		answers, answer := io.Pipe()
		var serving sync.WaitGroup
		defer serving.Wait()
		defer answers.Close()
		defer send.Close()
		defer context.AfterFunc(r.stopping, func() { answer.CloseWithError(errInterrupted) })()
		serving.Go(func() { answer.CloseWithError(r.ServeStream(f.profile, requests, answer)) })
		return use(&host{running: r, send: send, answers: wire.NewLineReader(answers)})
	})
}

// host is the command line as a host. It is of the modern era, which has no handshake to wait for every server's instructions.
type host struct {
	running
	send    io.Writer
	answers *wire.LineReader
	lastID  int64

	capabilities wire.Capabilities
	// progress, if set, gets the params of each notification of it.
	progress func(wire.Object)
}

func (h *host) request(method string, params wire.Object) (wire.Object, error) {
	h.lastID++
	meta := wire.Fields(
		wire.Field(wire.MetaVersion, wire.Quote(wire.Modern)), wire.Field(wire.MetaCapabilities, h.capabilities.JSON(wire.Modern)),
		wire.Field(wire.MetaClient, `{"name":"`+cliClient+`","version":`+wire.Quote(version())+`}`),
	)
	if h.progress != nil && method == wire.CallTool {
		meta = meta.With("progressToken", wire.Int(h.lastID))
	}
	m := wire.Message{ID: wire.Int(h.lastID), Method: method, Params: params.With("_meta", meta.JSON())}
	if _, err := h.send.Write(append(m.Encode(), '\n')); err != nil {
		return nil, err
	}
	for m.Method != "" {
		line, err := h.answers.Next(math.MaxInt)
		if err != nil {
			return nil, err
		}
		if m, err = wire.Parse(wire.JSON(line)); err != nil {
			return nil, err
		}
		if m.Method == wire.Progress && h.progress != nil {
			h.progress(m.Params)
		}
	}
	return m.Outcome()
}

func (h *host) tools() ([]wire.JSON, error) {
	defer h.showStarts()()
	result, err := h.request(wire.Forms[wire.Tools].Method, nil)
	return result.Get("tools").Elements(), err
}
