package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
	"golang.org/x/text/width"
)

// Screen is a stream whose last line, on a terminal, may say what is being waited for.
// Whatever is written through it takes that line's place. Goroutines may share it.
type Screen struct {
	out io.Writer

	mu    sync.Mutex
	shown int // columns
}

// NewScreen writes to out.
func NewScreen(out io.Writer) *Screen { return &Screen{out: out} }

func (s *Screen) Write(b []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.draw("")
	return s.out.Write(b)
}

// Follow keeps status's text on the last line until stop is called, which removes it.
// A wait that is over within half a second shows nothing, nor does any off a terminal.
func (s *Screen) Follow(status func() string) (stop func()) {
	if !Is(s.out) {
		return func() {}
	}
	stopped := make(chan struct{})
	var following sync.WaitGroup
	show := func(text string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.draw(text)
	}
	following.Go(func() {
		defer show("")
		for wait := 500 * time.Millisecond; ; wait = 200 * time.Millisecond {
			select {
			case <-time.After(wait):
				show(status())
			case <-stopped:
				return
			}
		}
	})
	return sync.OnceFunc(func() {
		close(stopped)
		following.Wait()
	})
}

// draw uses no escape sequence, so that it works on any terminal. The caller holds mu.
func (s *Screen) draw(text string) {
	if text == "" && s.shown == 0 {
		return
	}
	room := 80
	if file, ok := s.out.(*os.File); ok {
		if columns, _, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 {
			room = columns
		}
	}
	// A line that wraps could not be written over.
	text, used := fit(Printable(text), room-1)
	fmt.Fprintf(s.out, "\r%s%s\r", text, strings.Repeat(" ", max(0, min(s.shown, room-1)-used)))
	s.shown = used
}

// fit returns as much of text as the room takes, and its columns.
func fit(text string, room int) (string, int) {
	used := 0
	for i, r := range text {
		columns := 1
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			columns = 2
		}
		if used+columns > room {
			return text[:i], used
		}
		used += columns
	}
	return text, used
}
