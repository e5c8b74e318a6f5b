package config

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The readers in this file that take a target leave it alone when they report a mistake.

// text returns a scalar with its variables filled in.
func (r *reader) text(n *node) (string, bool) {
	return r.textLeaving(n, nil)
}

// textLeaving is text, but leaves an unset ${NAME} as written if NAME is in leave.
func (r *reader) textLeaving(n *node, leave map[string]string) (string, bool) {
	switch {
	case n.kind == null:
		r.fail(n, "the value is missing; give one, in quotes if it is ~ or null")
		return "", false
	case n.kind != scalar:
		r.fail(n, "expected a single value; put it in quotes if it holds brackets, or a colon and a space")
		return "", false
	case n.origin != "":
		return n.text, true
	}
	if strings.Contains(n.text, "\u00a0") || strings.HasPrefix(n.text, "“") {
		r.warn(n, "the value holds a no-break space or curly quotes, which are kept; retype it if it was pasted")
	}
	text, ok := r.expand(n, leave)
	if ok && strings.Contains(text, "\x00") {
		r.fail(n, "the value holds a NUL character; remove it")
		return "", false
	}
	return text, ok
}

// word returns text that is not empty, without the spaces around it.
func (r *reader) word(n *node) (string, bool) {
	text, ok := r.text(n)
	if text = strings.TrimSpace(text); ok && text == "" {
		r.fail(n, "the value is empty; give one or leave it out")
		return "", false
	}
	return text, ok
}

func (r *reader) items(n *node) []*node {
	if n.kind != list {
		r.fail(n, `expected a list; write it as in ["one", "two"]`)
		return nil
	}
	return n.children
}

// words is never nil.
func (r *reader) words(n *node) []string {
	words := []string{}
	for _, item := range r.items(n) {
		if word, ok := r.word(item); ok {
			words = append(words, word)
		}
	}
	return words
}

// path gives an absolute path. A flag or variable is relative to the working folder.
func (r *reader) path(n *node, target *string) {
	base := r.base
	if n.origin != "" {
		base = r.workingDir
	}
	if word, ok := r.word(n); ok {
		*target = r.absolute(base, word)
	}
}

func (r *reader) boolean(n *node, target *bool) {
	word, ok := r.word(n)
	if !ok {
		return
	}
	switch strings.ToLower(word) {
	case "true", "yes", "on", "1":
		*target = true
	case "false", "no", "off", "0":
		*target = false
	default:
		r.fail(n, "not valid; write true or false")
	}
}

func (r *reader) choice(n *node, target *string, choices ...string) {
	word, ok := r.word(n)
	if !ok {
		return
	}
	if i := slices.Index(choices, strings.ToLower(word)); i >= 0 {
		*target = choices[i]
		return
	}
	r.failChoice(n, word, choices)
}

func (r *reader) failChoice(n *node, word string, choices []string) {
	var hint string
	if name := Nearest(word, choices); name != "" {
		hint = " (did you mean " + strconv.Quote(name) + "?)"
	}
	r.fail(n, "unknown value; use one of %s%s", strings.Join(choices, ", "), hint)
}

func (r *reader) integer(n *node, target *int, least, most int) {
	word, ok := r.word(n)
	if !ok {
		return
	}
	value, err := strconv.Atoi(strings.ReplaceAll(word, "_", ""))
	if err != nil || value < least || value > most {
		r.fail(n, "not valid; write a whole number from %d to %d", least, most)
		return
	}
	*target = value
}

var (
	quantity  = regexp.MustCompile(`^(\d+(?:\.\d+)?) *([A-Za-z]*)$`)
	sizeUnits = map[string]float64{
		"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30,
	}
)

// splitQuantity parts "1.5 MiB" into its number and unit.
func splitQuantity(word string) (number float64, unit string, ok bool) {
	parts := quantity.FindStringSubmatch(word)
	if parts == nil {
		return 0, "", false
	}
	number, err := strconv.ParseFloat(parts[1], 64)
	return number, parts[2], err == nil
}

func (r *reader) size(n *node, target *int) {
	word, ok := r.word(n)
	if !ok {
		return
	}
	number, unit, ok := splitQuantity(word)
	bytes := number * sizeUnits[strings.ToLower(unit)]
	if !ok || bytes < 1<<10 || bytes > 1<<30 {
		r.fail(n, "not valid; write a size from 1KiB to 1GiB, such as 32MiB")
		return
	}
	*target = int(bytes)
}

func (r *reader) duration(n *node, target *time.Duration) {
	word, ok := r.word(n)
	if !ok {
		return
	}
	switch number, unit, ok := splitQuantity(word); {
	case ok && unit == "":
		r.warn(n, "ignored, since a bare number is seconds to some hosts and milliseconds to others; add a unit, as in 30s or 5m")
		return
	case ok && unit == "d":
		word = strconv.FormatFloat(number*24, 'f', -1, 64) + "h"
	}
	value, err := time.ParseDuration(strings.ReplaceAll(word, " ", ""))
	if err != nil || value <= 0 {
		r.fail(n, "not valid; write a time above zero with a unit of ms, s, m, h or d, such as 30s")
		return
	}
	*target = value
}
