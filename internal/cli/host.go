package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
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
	return usageError{fmt.Errorf("there is no profile %q; the config has %s", profile, strings.Join(slices.Sorted(maps.Keys(c.Profiles)), ", "))}
}

// request is the command line as a host: one request, through the same entrance and steps as any other host's.
func (r running) request(profile, method string, params wire.Object) (wire.Object, error) {
	requests, send := io.Pipe()
	answers, answer := io.Pipe()
	var serving sync.WaitGroup
	defer serving.Wait()
	defer answers.Close()
	defer send.Close()
	defer context.AfterFunc(r.stopping, func() { answers.CloseWithError(errors.New("interrupted")) })()
	serving.Go(func() { answer.CloseWithError(r.ServeStream(profile, requests, answer)) })

	// The modern era has no handshake, which would wait for every server's instructions.
	meta := wire.Fields(
		wire.Field(wire.MetaVersion, wire.Quote(wire.Modern)), wire.Field(wire.MetaCapabilities, wire.Empty),
		wire.Field(wire.MetaClient, `{"name":"`+cliClient+`","version":`+wire.Quote(version())+`}`),
	)
	m := wire.Message{ID: wire.Int(1), Method: method, Params: params.With("_meta", meta.JSON())}
	if _, err := send.Write(append(m.Encode(), '\n')); err != nil {
		return nil, err
	}
	for lines := wire.NewLineReader(answers); m.Method != ""; {
		line, err := lines.Next(math.MaxInt)
		if err != nil {
			return nil, err
		}
		if m, err = wire.Parse(wire.JSON(line)); err != nil {
			return nil, err
		}
	}
	result, err := m.Outcome()
	return wire.WithoutModernMembers(result), err
}
