package telemetry

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"go.uber.org/zap"
	"go.uber.org/zap/exp/zapslog"
	"go.uber.org/zap/zapcore"
	"golang.org/x/time/rate"

	"github.com/patchbay-mcp/patchbay/internal/redact"
)

// Log writes through zap, and keeps secrets out. The other packages see only log/slog.
//
// It masks messages and the values that are text: strings, lists of them, errors and
// fmt.Stringers, in groups too. It does not look inside other values, such as structs and maps.
type Log struct {
	*slog.Logger
	redactor atomic.Pointer[redact.Redactor]
}

// NewLog writes readable lines for a terminal, and otherwise JSON.
func NewLog(w io.Writer, level slog.Level, terminal bool) *Log {
	format := zap.NewProductionEncoderConfig()
	format.TimeKey, format.EncodeTime = "time", zapcore.ISO8601TimeEncoder
	format.EncodeDuration = zapcore.StringDurationEncoder
	encoder := zapcore.NewJSONEncoder(format)
	if terminal {
		format.EncodeTime, format.EncodeLevel = zapcore.TimeEncoderOfLayout("15:04:05"), zapcore.CapitalLevelEncoder
		format.ConsoleSeparator = " "
		encoder, w = zapcore.NewConsoleEncoder(format), inert{w}
	}
	// slog's levels are four apart, and zap's one.
	core := zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(w)), zapcore.Level(level/4))
	l := &Log{}
	l.SetSecrets(nil)
	l.Logger = slog.New(masking{zapslog.NewHandler(core, zapslog.AddStacktraceAt(slog.LevelError+1)), l})
	return l
}

// inert spells out what a terminal would act on. zap does so only for ASCII, and only in fields.
type inert struct{ terminal io.Writer }

func (w inert) Write(line []byte) (int, error) {
	shown := make([]byte, 0, len(line))
	for i, r := range string(line) {
		if (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) && (r != '\n' || i < len(line)-1) {
			shown = fmt.Appendf(shown, `\u%04x`, r)
		} else {
			shown = append(shown, string(r)...)
		}
	}
	if _, err := w.terminal.Write(shown); err != nil {
		return 0, err
	}
	return len(line), nil
}

// SetSecrets replaces the values that are masked wherever they appear.
func (l *Log) SetSecrets(secrets []string) {
	const shortestLine = 8
	all := slices.Clone(secrets)
	// A process's stderr comes a line at a time, so a PEM key is never seen whole.
	for _, secret := range secrets {
		for line := range strings.Lines(secret) {
			if line = strings.TrimSpace(line); line != secret && len(line) >= shortestLine {
				all = append(all, line)
			}
		}
	}
	l.redactor.Store(redact.New(all))
}

// Mask is for text that goes to a terminal by another way.
func (l *Log) Mask(text string) string { return l.redactor.Load().Text(text) }

// longestText bounds what a peer's text takes in a span, a label or the line for a call.
const longestText = 512

// clip makes a peer's text fit to keep. Invalid UTF-8 would spoil a whole batch of
// spans, and a part of a message would keep all of that in memory.
func (l *Log) clip(text string) string {
	return strings.Clone(strings.ToValidUTF8(l.redactor.Load().Clip(text, longestText), "\uFFFD"))
}

type masking struct {
	slog.Handler
	log *Log
}

// Handle adds the trace id of the call that ctx belongs to.
func (m masking) Handle(ctx context.Context, record slog.Record) error {
	masked := slog.NewRecord(record.Time, record.Level, m.log.Mask(record.Message), record.PC)
	for attr := range record.Attrs {
		masked.AddAttrs(m.mask(attr))
	}
	if r := roundOf(ctx); r != nil {
		masked.AddAttrs(slog.String("trace_id", r.context.TraceID().String()))
	}
	return m.Handler.Handle(ctx, masked)
}

func (m masking) mask(attr slog.Attr) slog.Attr {
	attr.Value = attr.Value.Resolve()
	switch value := attr.Value.Any().(type) {
	case string:
		attr.Value = slog.StringValue(m.log.Mask(value))
	case error:
		attr.Value = slog.StringValue(m.log.Mask(value.Error()))
	case time.Duration, time.Time:
		// These are Stringers, but the encoder has its own forms for them.
	case fmt.Stringer:
		attr.Value = slog.StringValue(m.log.Mask(fmt.Sprint(value))) // which takes a nil pointer too
	case []slog.Attr:
		attr.Value = slog.GroupValue(m.maskAll(value)...)
	case []string:
		if len(value) == 0 {
			return slog.Attr{} // which handlers leave out
		}
		value = slices.Clone(value)
		for i := range value {
			value[i] = m.log.Mask(value[i])
		}
		attr.Value = slog.AnyValue(value)
	}
	return attr
}

func (m masking) maskAll(attrs []slog.Attr) []slog.Attr {
	masked := make([]slog.Attr, len(attrs))
	for i, attr := range attrs {
		masked[i] = m.mask(attr)
	}
	return masked
}

func (m masking) WithAttrs(attrs []slog.Attr) slog.Handler {
	return masking{m.Handler.WithAttrs(m.maskAll(attrs)), m.log}
}

func (m masking) WithGroup(name string) slog.Handler {
	return masking{m.Handler.WithGroup(name), m.log}
}

// throttle bounds the rate of a line that others can cause at will.
type throttle struct {
	log     *Log
	level   slog.Level
	limiter *rate.Limiter
	omitted atomic.Int64
}

func newThrottle(log *Log, level slog.Level, every time.Duration, burst int) *throttle {
	return &throttle{log: log, level: level, limiter: rate.NewLimiter(rate.Every(every), burst)}
}

// write says how many lines were left out before it. Those are still there at the debug level.
func (t *throttle) write(ctx context.Context, message string, args ...any) {
	if !t.limiter.Allow() {
		t.omitted.Add(1)
		t.log.DebugContext(ctx, message, args...)
		return
	}
	if omitted := t.omitted.Swap(0); omitted > 0 {
		args = append(args, "omitted", omitted)
	}
	t.log.Log(ctx, t.level, message, args...)
}
