package store

import (
	"encoding/hex"
	"strings"
	"unicode/utf8"
)

// PostgreSQL's text holds neither NUL nor invalid UTF-8, and hosts and servers send both. Such a byte
// is stored as this noncharacter and two hex digits, so that texts that differ stay different.
const escapeMark = "\ufdd0"

func escape(text string) string {
	if utf8.ValidString(text) && !strings.Contains(text, "\x00") && !strings.Contains(text, escapeMark) {
		return text
	}
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r == 0 || r == utf8.RuneError && size == 1 || text[:size] == escapeMark {
			// What is left of a mark is invalid, and so is escaped in its turn.
			size = 1
			b.WriteString(escapeMark + hex.EncodeToString([]byte(text[:1])))
		} else {
			b.WriteString(text[:size])
		}
		text = text[size:]
	}
	return b.String()
}

func unescape(text string) string {
	if !strings.Contains(text, escapeMark) {
		return text
	}
	parts := strings.Split(text, escapeMark)
	for i, part := range parts[1:] {
		if raw, _ := hex.DecodeString(part[:min(2, len(part))]); len(raw) == 1 {
			parts[i+1] = string(raw) + part[2:]
		}
	}
	return strings.Join(parts, "")
}
