package wire

import (
	"encoding/binary"
	"math/bits"
)

// The functions here validate strings and numbers for the checker, and take and return offsets as it does.

// passName is passString, and also reports whether the string has one spelling: it is ASCII with no escape.
func passName(j JSON, at int) (end int, plain bool) {
	for end = at + 1; end < len(j) && ' ' <= j[end] && j[end] < 0x80 && j[end] != '\\'; end++ {
		if j[end] == '"' {
			return end + 1, true
		}
	}
	return passString(j, at), false
}

// patterns have one byte eight times. As constants they would be loaded anew for each use.
var patterns = [...]uint64{0x0202020202020202, 0x2121212121212121, 0x5c5c5c5c5c5c5c5c, 0x0101010101010101, 0x8080808080808080}

// passString passes ordinary bytes sixteen at a time. It does not insist on UTF-8.
func passString(j JSON, at int) int {
	text, two, bang, backslash, one, top := view(string(j)), patterns[0], patterns[1], patterns[2], patterns[3], patterns[4]
	// unusual marks the lowest byte that is a quote, a backslash or a control character, and none
	// below it. Flipping the second bit puts the quote and the control characters below '!'.
	unusual := func(b []byte) uint64 {
		word := binary.LittleEndian.Uint64(b)
		return (((word ^ two) - bang) | ((word ^ backslash) - one)) &^ word & top
	}
	for at++; ; {
		for ; at <= len(text)-16; at += 16 {
			block := text[at : at+16 : at+16]
			if marks := unusual(block); marks != 0 {
				at += bits.TrailingZeros64(marks) >> 3
				break
			} else if marks = unusual(block[8:]); marks != 0 {
				at += 8 + bits.TrailingZeros64(marks)>>3
				break
			}
		}
		if uint(at) >= uint(len(text)) {
			return invalid
		}
		switch b := text[at]; {
		case b == '\\' && at+1 < len(text) && escapes[text[at+1]]:
			at += 2
		case b == '"':
			return at + 1
		case b >= ' ' && b != '\\':
			at++
		case b == '\\' && at+5 < len(text) && text[at+1] == 'u' && isHex[text[at+2]] && isHex[text[at+3]] && isHex[text[at+4]] && isHex[text[at+5]]:
			at += 6
		default:
			return invalid
		}
	}
}

var escapes, isHex = byteSet(`"\/bfnrt`), byteSet("0123456789abcdefABCDEF")

func byteSet(members string) (set [256]bool) {
	for _, b := range []byte(members) {
		set[b] = true
	}
	return set
}

func passNumber(j JSON, at int) int {
	takes := func(one, other byte) bool {
		found := uint(at) < uint(len(j)) && (j[at] == one || j[at] == other)
		if found {
			at++
		}
		return found
	}
	digits := func() bool {
		from := at
		for uint(at) < uint(len(j)) && '0' <= j[at] && j[at] <= '9' {
			at++
		}
		return at > from
	}
	if takes('-', '-'); !takes('0', '0') && !digits() || takes('.', '.') && !digits() {
		return invalid
	}
	if takes('e', 'E') {
		if takes('+', '-'); !digits() {
			return invalid
		}
	}
	return at
}
