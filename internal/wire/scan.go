package wire

import (
	"strings"
	"unsafe"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The functions here find the edges of values in text that has been validated.

// JavaScript peers emit lone surrogates, so neither mode insists on UTF-8.
var (
	strict  = jsontext.AllowInvalidUTF8(true)
	lenient = json.JoinOptions(strict, jsontext.AllowDuplicateNames(true))
)

// text turns a buffer into a string without a copy. Nothing may write to b afterwards.
func text(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// view lends a string to what only reads it.
func view(s string) jsontext.Value { return unsafe.Slice(unsafe.StringData(s), len(s)) }

func appendQuoted(b []byte, s string) []byte {
	// The error only reports that invalid UTF-8 was replaced.
	b, _ = jsontext.AppendQuote(b, s)
	return b
}

// skipBetween passes the space, commas and colons that stand between values.
func skipBetween(j JSON, at int) int {
	for at < len(j) && (j[at] <= ' ' || j[at] == ',' || j[at] == ':') {
		at++
	}
	return at
}

// skipString returns the offset after the string that opens at at.
func skipString(j JSON, at int) int {
	for {
		quote := strings.IndexByte(string(j[at+1:]), '"')
		if quote < 0 {
			return len(j)
		}
		at += 1 + quote
		backslashes := 0
		for j[at-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return at + 1
		}
	}
}

// skipValue returns the offset after the value that starts at at.
func skipValue(j JSON, at int) int {
	switch j[at] {
	case '"':
		return skipString(j, at)
	case '{', '[':
		return skipNested(j, at)
	}
	for at++; at < len(j) && j[at] > ' ' && j[at] != ',' && j[at] != '}' && j[at] != ']'; {
		at++
	}
	return at
}

// skipNested passes an object or array.
func skipNested(j JSON, at int) int {
	for depth := 0; at < len(j); at++ {
		switch j[at] {
		case '"':
			at = skipString(j, at) - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return at + 1
			}
		}
	}
	return len(j)
}

// nextMember reads the member at or after at. Its key is empty at the object's end.
func nextMember(j JSON, at int) (key, value JSON, next int) {
	if at = skipBetween(j, at); at >= len(j) || j[at] != '"' {
		return "", "", at
	}
	keyEnd := skipString(j, at)
	start := skipBetween(j, keyEnd)
	if start >= len(j) {
		return "", "", start
	}
	next = skipValue(j, start)
	return j[at:keyEnd], j[start:next], next
}
