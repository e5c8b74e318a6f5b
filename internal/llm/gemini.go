package llm

import (
	"cmp"
	"errors"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

var gemini = dialect{
	mostTools: 512, narrow: true,
	toolName:     regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,63}$`),
	propertyName: regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,63}$`),
	media:        map[string]int{png: mostMedia, jpeg: mostMedia, webp: mostMedia, pdf: mostMedia},

	// The older member, parameters, has no way to say that an object is free-form.
	declare: func(name, description string, parameters wire.Object) wire.JSON {
		if others := parameters.Get("additionalProperties"); parameters.Get("properties") == "" && (others == "" || others == "false") {
			parameters = nil
		}
		// Vertex AI has wanted a description.
		return object(word("name", name), word("description", cmp.Or(description, name)), wire.Field("parametersJsonSchema", parameters.JSON()))
	},

	list: func(tools ...wire.JSON) wire.JSON {
		if len(tools) == 0 {
			return wire.Array() // a tool with no declarations is refused
		}
		return wire.Array(object(wire.Field("functionDeclarations", wire.Array(tools...))))
	},

	calls: func(turn wire.JSON) (calls []Call, _ error) {
		if !isTurn(turn, "model", "parts") || !isList(turn.Get("parts")) {
			return nil, errors.New("gemini takes the candidate's content, which is candidates[0].content of the response")
		}
		for _, part := range turn.Get("parts").Elements() {
			if call := cmp.Or(given(part.Get("functionCall")), given(part.Get("function_call"))); call != "" {
				calls = append(calls, callOf(call.Get("id"), call.Get("name"), call.Get("args")))
			}
		}
		return calls, nil
	},

	answer: func(call Call, o outcome) wire.JSON {
		key, value := "output", wire.Quote(o.text())
		if o.failed {
			key = "error"
		} else if o.structured != "" && survivesStruct(o.structured) {
			value = o.structured
			if prose := o.prose(); prose != "" {
				value = object(word("text", prose), wire.Field("data", value))
			}
		}
		var parts []wire.JSON
		for _, p := range o.pieces {
			if p.mediaType != "" {
				parts = append(parts, object(wire.Field("inlineData", object(word("mimeType", p.mediaType), word("data", p.data)))))
			}
		}
		response := wire.Fields(word("id", call.ID), wire.Field("name", wire.Quote(call.Name)), wire.Field("response", object(wire.Field(key, value))))
		if parts != nil {
			response = response.With("parts", wire.Array(parts...))
		}
		return object(wire.Field("functionResponse", response.JSON()))
	},

	reply: func(answers ...wire.JSON) wire.JSON {
		return object(word("role", "user"), wire.Field("parts", wire.Array(answers...)))
	},
}

// survivesStruct reports whether Gemini would read a value as it is. It keeps one in a protobuf Struct,
// whose numbers are doubles and whose depth is limited, and it takes $ref for the name of a media part.
func survivesStruct(value wire.JSON) bool {
	for tokens := jsontext.NewDecoder(strings.NewReader(string(value))); ; {
		token, err := tokens.ReadToken()
		switch {
		case err != nil:
			return errors.Is(err, io.EOF)
		case tokens.StackDepth() > 24, token.Kind() == '"' && token.String() == "$ref":
			return false
		case token.Kind() == '0':
			if n, _ := strconv.ParseFloat(token.String(), 64); math.Abs(n) >= 1<<53 {
				return false
			}
		}
	}
}
