package wire

import (
	"cmp"
	"errors"
	"slices"
	"strings"
)

// Checked is a valid value, and what the one pass over it found.
type Checked struct {
	JSON
	// envelope is an object's members, and payload those of its params or result, whose text is of.
	envelope, payload Object
	of                JSON
	// distinct is set if no object in it can have two members of one name.
	distinct bool
}

// Check validates text as one JSON value of at most the given depth. Members
// may repeat, as they sometimes do in servers' results.
func Check(source string, depth int) (JSON, error) {
	checked, err := (&checker{limit: depth}).run(source)
	return checked.JSON, err
}

// CheckMessage is Check for what will be parsed as a message.
func CheckMessage(source string, depth int) (Checked, error) {
	return (&checker{limit: depth, splits: true}).run(source)
}

// CheckArguments is Check for a tool's arguments as a model wrote them. No text stands for {}. It
// refuses a repeated member, since a rule and the server could each read another.
func CheckArguments(source string, depth int) (JSON, error) {
	checked, err := (&checker{limit: depth}).run(cmp.Or(strings.TrimSpace(source), string(Empty)))
	switch {
	case Code(err) == ParseError:
		return "", errors.New("they are not valid JSON")
	case err != nil:
		return "", err
	case !checked.IsObject():
		return "", errors.New("they are another kind of value")
	case checked.repeats():
		return "", errors.New("two members have the same name")
	}
	return checked.JSON, nil
}

// repeats leaves it to jsontext to compare names that are many, or that could be spelled in two ways.
func (c Checked) repeats() bool { return !c.distinct && !view(string(c.JSON)).IsValid(strict) }

// checker validates and splits in one pass. jsontext reads a string byte by byte, which for a
// large result costs more than relaying it. The fuzz tests hold the checker to encoding/json.
//
// Its methods take the offset at which something starts, and return the one after it, or invalid.
type checker struct {
	Checked
	limit   int
	splits  bool
	tooDeep bool
	// These count the names so far that may be "uri", and the line breaks and tabs.
	uris, breaks int
}

const (
	invalid = -1
	// deepest bounds the recursion whatever limits.depth says. It is jsontext's own limit.
	deepest = 10000
)

func (c *checker) run(source string) (Checked, error) {
	c.JSON, c.distinct, c.limit = JSON(strings.Trim(source, " \t\r\n")), true, min(c.limit, deepest)
	var members *Object
	if c.splits {
		members = &c.envelope
	}
	switch {
	case c.value(0, 1, members) == len(c.JSON):
		return c.Checked, nil
	case c.tooDeep:
		return Checked{}, Errorf(InvalidRequest, "the message nests deeper than limits.depth (%d)", c.limit)
	}
	return Checked{}, Errorf(ParseError, "the message is not valid JSON")
}

// next passes space. The byte that it returns is zero at the end.
func (c *checker) next(at int) (int, byte) {
	for j := c.JSON; uint(at) < uint(len(j)); at++ {
		if b := j[at]; b > ' ' || b != ' ' && b != '\n' && b != '\t' && b != '\r' {
			return at, b
		}
		if j[at] != ' ' {
			c.breaks++
		}
	}
	return invalid, 0
}

// value gives an object's members to members, unless that is nil.
func (c *checker) value(at, depth int, members *Object) int {
	at, b := c.next(at)
	switch b {
	case '"':
		return passString(c.JSON, at)
	case '{', '[':
		if c.tooDeep = depth > c.limit; c.tooDeep {
			return invalid
		} else if b == '[' {
			return c.array(at, depth)
		}
		return c.object(at, depth, members)
	case 't', 'f', 'n':
		for _, word := range [...]string{"true", "false", "null"} {
			if strings.HasPrefix(string(c.JSON[at:]), word) {
				return at + len(word)
			}
		}
		return invalid
	}
	return passNumber(c.JSON, at)
}

func (c *checker) array(at, depth int) int {
	if end, b := c.next(at + 1); b == ']' {
		return end + 1
	}
	for {
		var b byte
		if at, b = c.next(c.value(at+1, depth+1, nil)); b == ']' {
			return at + 1
		} else if b != ',' {
			return invalid
		}
	}
}

func (c *checker) object(at, depth int, members *Object) int {
	if members != nil {
		*members = make(Object, 0, 4)
	}
	at, b := c.next(at + 1)
	if b == '}' {
		return at + 1
	}
	for names := make([]JSON, 0, 12); b == '"'; at, b = c.next(at + 1) {
		end, plain := passName(c.JSON, at)
		colon, b := c.next(end)
		if b != ':' {
			return invalid
		}
		key := c.JSON[at:end]
		if c.distinct = c.distinct && plain && len(names) < cap(names) && !slices.Contains(names, key); c.distinct {
			names = append(names, key)
		}
		if !plain || key == `"uri"` {
			c.uris++
		}
		if members == nil {
			end = c.value(colon+1, depth+1, nil)
		} else {
			end = c.member(key, colon+1, depth, members)
		}
		if at, b = c.next(end); b == '}' {
			return at + 1
		} else if b != ',' {
			break
		}
	}
	return invalid
}

// member is value for a member that is kept.
func (c *checker) member(key JSON, at, depth int, members *Object) int {
	var inner *Object
	at, b := c.next(at)
	if depth == 1 && b == '{' && (key == `"params"` || key == `"result"`) {
		inner = &c.payload
	}
	uris, breaks := c.uris, c.breaks
	end := c.value(at, depth+1, inner)
	if end == invalid {
		return invalid
	}
	value := c.JSON[at:end]
	if inner != nil {
		c.of = value
	}
	m := Member{Name: key.Text(), Value: value, key: key}
	if len(value) >= bulky {
		m.linkless, m.unbroken = c.uris == uris, c.breaks == breaks
	}
	*members = append(*members, m)
	return end
}
