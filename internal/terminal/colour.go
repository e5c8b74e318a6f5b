package terminal

import (
	"io"
	"os"

	"golang.org/x/term"
)

// Is reports whether w is a terminal.
func Is(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Palette colours text, or as its zero value leaves it alone.
type Palette struct{ on bool }

// PaletteOf has colour if w is a terminal, unless NO_COLOR or TERM=dumb forbids it.
func PaletteOf(w io.Writer) Palette {
	file, _ := w.(*os.File)
	return Palette{Is(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && takesColour(file)}
}

const red, green, yellow, plain = "31", "32", "33", "39"

var stateColours = map[string]string{
	"up": green, "ok": green, "active": green, "accepted": green, "approved": green,
	"down": red, "error": red, "tool_error": red, "denied": red, "revoked": red, "ERROR": red,
	"starting": yellow, "cancelled": yellow, "unknown": yellow, "expired": yellow, "unaccepted": yellow, "pending": yellow, "WARN": yellow,
}

// State colours a state, an outcome or a log level by what it means. It adds the same number
// of bytes to any word, so a column stays aligned if its heading and all its cells pass through it.
func (p Palette) State(word string) string {
	if colour, known := stateColours[word]; known {
		return p.paint(colour, word)
	}
	return p.paint(plain, word)
}

// Failure colours the words that open an error.
func (p Palette) Failure(text string) string { return p.paint(red, text) }

// Warning colours the words that open a warning.
func (p Palette) Warning(text string) string { return p.paint(yellow, text) }

func (p Palette) paint(colour, text string) string {
	if !p.on {
		return text
	}
	return "\x1b[" + colour + "m" + text + "\x1b[0m"
}
