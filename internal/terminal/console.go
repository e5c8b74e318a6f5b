package terminal

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// Lines that come within lull of each other were pasted, or were waiting.
	lull = 30 * time.Millisecond
	// Linux drops the rest of a line without a word once it has this many bytes.
	longestLine = 4095
	mostLines   = 10_000
)

var errLongLine = errors.New("that line is longer than the terminal keeps, so it was not used; break it up")

// Console is a person who can be asked, one question at a time. Goroutines may share it.
// The end of input (Ctrl-D) is io.EOF, and a later question reads on, as a terminal does.
type Console struct {
	// Open, if set, opens a URL that the person has agreed to visit.
	Open func(url string)

	out   io.Writer
	floor chan struct{}
	lines func() <-chan line
	done  chan struct{}
}

type line struct {
	text string
	err  error
}

// Attended returns the console on stdin and stderr, or nil unless both are terminals.
func Attended() *Console {
	if !Is(os.Stdin) || !Is(os.Stderr) {
		return nil
	}
	return New(os.Stdin, os.Stderr)
}

// Reattended is Attended for a command that has used up its stdin: it reads the process's own terminal.
func Reattended() *Console {
	if c := Attended(); c != nil || !Is(os.Stderr) {
		return c
	}
	in, err := os.Open(keyboard)
	if err != nil {
		return nil
	}
	return New(in, os.Stderr)
}

// New reads nothing until it has a question, since a read stops a job in the background.
func New(in io.Reader, out io.Writer) *Console {
	c := &Console{out: out, floor: make(chan struct{}, 1), done: make(chan struct{})}
	c.lines = sync.OnceValue(func() <-chan line {
		lines := make(chan line)
		go c.read(bufio.NewReaderSize(in, 2*longestLine), lines)
		return lines
	})
	return c
}

// Close ends the reader once its read returns. It cannot wait for that: not every system can interrupt a terminal's read.
func (c *Console) Close() { close(c.done) }

func (c *Console) read(in *bufio.Reader, lines chan<- line) {
	for {
		text, more, err := in.ReadLine()
		next := line{string(text), err}
		if len(text) >= longestLine {
			next.err = errLongLine
		}
		for more {
			_, more, _ = in.ReadLine()
		}
		select {
		case lines <- next:
		case <-c.done:
			return
		}
	}
}

// hold waits until no other question is open.
func (c *Console) hold(ctx context.Context) (release func(), err error) {
	select {
	case c.floor <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if ctx.Err() != nil {
		<-c.floor
		return nil, ctx.Err()
	}
	return func() { <-c.floor }, nil
}

// begin opens a question. What was typed before the person could see it is no answer to it.
func (c *Console) begin(ctx context.Context, about string) (release func(), err error) {
	if release, err = c.hold(ctx); err != nil {
		return nil, err
	}
	if early, _ := c.burst(); strings.TrimSpace(strings.Join(early, "")) != "" {
		c.say("(What you typed before this question is ignored.)")
	}
	c.say("%s", about)
	return release, nil
}

// burst returns the lines that are at hand.
func (c *Console) burst() (texts []string, err error) {
	for len(texts) < mostLines {
		select {
		case next := <-c.lines():
			if errors.Is(next.err, errLongLine) {
				err = next.err
			} else if next.err != nil {
				return texts, err
			}
			texts = append(texts, next.text)
		case <-time.After(lull):
			return texts, err
		}
	}
	return texts, err
}

func (c *Console) say(format string, args ...any) {
	fmt.Fprintln(c.out, PrintableLines(fmt.Sprintf(format, args...)))
}

func (c *Console) line(ctx context.Context, prompt string) (string, error) {
	for {
		fmt.Fprint(c.out, Printable(prompt))
		var next line
		select {
		case next = <-c.lines():
		case <-ctx.Done():
			next.err = ctx.Err()
		}
		if errors.Is(next.err, errLongLine) {
			c.say("%v", next.err)
			continue
		}
		if next.err != nil {
			fmt.Fprintln(c.out)
		}
		return next.text, next.err
	}
}

// Read returns a line, or all the lines of a paste.
func (c *Console) Read(ctx context.Context, prompt string) (string, error) {
	release, err := c.hold(ctx)
	if err != nil {
		return "", err
	}
	defer release()
	for {
		first, err := c.line(ctx, prompt)
		if err != nil {
			return "", err
		}
		rest, err := c.burst()
		if err == nil {
			return strings.Join(append([]string{first}, rest...), "\n"), nil
		}
		c.say("%v", err)
	}
}

// Choose shows about, and asks until the answer is one of the words or the start of one. It returns that word.
func (c *Console) Choose(ctx context.Context, about, question string, words ...string) (string, error) {
	release, err := c.begin(ctx, about)
	if err != nil {
		return "", err
	}
	defer release()
	return c.choose(ctx, question, words...)
}

func (c *Console) choose(ctx context.Context, question string, words ...string) (string, error) {
	var shown []string
	for _, word := range words {
		shown = append(shown, "["+word[:1]+"]"+word[1:])
	}
	for {
		answer, err := c.line(ctx, question+" "+strings.Join(shown, ", ")+": ")
		if err != nil {
			return "", err
		}
		answer = strings.ToLower(strings.TrimSpace(answer))
		if i := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, answer) }); i >= 0 && answer != "" {
			return words[i], nil
		}
	}
}
