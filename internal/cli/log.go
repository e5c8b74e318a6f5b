package cli

import (
	"context"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"github.com/patchbay-mcp/patchbay/internal/terminal"
	"github.com/patchbay-mcp/patchbay/telemetry"
)

// newLog writes to the launcher's screen, so that no line runs into one of progress.
func (l *launcher) newLog(cmd *cobra.Command, level slog.Level) *telemetry.Log {
	stderr := cmd.ErrOrStderr()
	if l.screen == nil {
		l.screen = terminal.NewScreen(stderr)
	}
	if terminal.Is(stderr) {
		stderr = colouredLog{l.screen, terminal.PaletteOf(stderr)}
	}
	log := telemetry.NewLog(stderr, level, terminal.Is(cmd.ErrOrStderr()))
	if l.reportsOutages && level >= slog.LevelWarn {
		log.Logger = slog.New(withoutOutages{log.Handler()})
	}
	return log
}

// colouredLog colours the level, which is each line's second word.
type colouredLog struct {
	out     io.Writer
	palette terminal.Palette
}

func (w colouredLog) Write(line []byte) (int, error) {
	words := strings.SplitN(string(line), " ", 3)
	if len(words) == 3 {
		words[1] = w.palette.State(words[1])
	}
	if _, err := io.WriteString(w.out, strings.Join(words, " ")); err != nil {
		return 0, err
	}
	return len(line), nil
}

type withoutOutages struct{ slog.Handler }

func (h withoutOutages) Handle(ctx context.Context, record slog.Record) error {
	if strings.HasSuffix(record.Message, "server is down") {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}

func (h withoutOutages) WithAttrs(attrs []slog.Attr) slog.Handler {
	return withoutOutages{h.Handler.WithAttrs(attrs)}
}
