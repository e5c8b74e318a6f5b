package openapi

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const longestComplaint = 4 << 10

// pictures are the types that models take.
var pictures = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

func statusLine(response *http.Response) string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", response.StatusCode, http.StatusText(response.StatusCode)))
}

// result turns a response into a tool's result.
func (s *Server) result(tool string, r *request, response *http.Response) (wire.Object, error) {
	status, limits := response.StatusCode, s.limits.Load()
	if status/100 != 2 && (status < http.StatusFound || status > http.StatusNotModified) {
		return s.complaint(r, response), nil
	}
	content, err := io.ReadAll(io.LimitReader(response.Body, int64(limits.MessageSize)+1))
	if err != nil {
		return nil, fmt.Errorf("it answered %s, but the answer broke off: %w", statusLine(response), err)
	} else if len(content) > limits.MessageSize {
		return nil, wire.Failf("server %q: the call ran (%s), but its answer is larger than limits.message_size; ask for less", s.config.Name, statusLine(response))
	}
	notes := s.notes(r, response)
	var blocks []wire.JSON
	var structured wire.JSON
	mediaType, text, readable := textOf(response.Header.Get("Content-Type"), content)
	switch data := func() wire.JSON { return wire.Quote(base64.StdEncoding.EncodeToString(content)) }; {
	case len(content) == 0 || status/100 == 3:
	case readable:
		blocks = append(blocks, wire.TextBlock(text))
		// A result puts it three levels down.
		if value, err := wire.Check(text, limits.Depth-3); kindOf(mediaType) == jsonMedia && err == nil && value.Given() {
			if compact, err := jsontext.AppendFormat(nil, value); err == nil {
				blocks[0], structured = wire.TextBlock(string(compact)), wire.JSON(compact)
			}
		}
	case slices.Contains(pictures, mediaType) || strings.HasPrefix(mediaType, "audio/"):
		family, _, _ := strings.Cut(mediaType, "/")
		blocks = append(blocks, wire.Fields(wire.Field("type", wire.Quote(family)), wire.Field("data", data()), wire.Field("mimeType", wire.Quote(mediaType))).JSON())
	default:
		resource := wire.Fields(wire.Field("uri", wire.Quote("response:"+tool)), wire.Field("mimeType", wire.Quote(mediaType)), wire.Field("blob", data()))
		blocks = append(blocks, wire.Fields(wire.Field("type", `"resource"`), wire.Field("resource", resource.JSON())).JSON())
	}
	if blocks == nil || notes != "" {
		blocks = append(blocks, wire.TextBlock(joinFilled("\n", statusLine(response), notes)))
	}
	return wire.Fields(wire.Field("content", wire.Array(blocks...)), wire.Field("structuredContent", structured)), nil
}

// notes are the headers that say where to go next.
func (s *Server) notes(r *request, response *http.Response) (notes string) {
	for _, name := range []string{"Location", "Link", "Retry-After"} {
		if value := strings.Join(response.Header.Values(name), ", "); value != "" {
			notes = joinFilled("\n", notes, name+": "+wire.Clip(s.mask(r, value), longestComplaint))
		}
	}
	return notes
}

// complaint is the API's own error. A 401 is about the proxy's credentials, so it never reaches a host as one.
func (s *Server) complaint(r *request, response *http.Response) wire.Object {
	heading := fmt.Sprintf("server %q answered %s", s.config.Name, statusLine(response))
	if response.StatusCode == http.StatusUnauthorized {
		heading += fmt.Sprintf(": it refused the proxy's credentials; check the headers or oauth of servers.%s", s.config.Name)
	} else if response.StatusCode/100 == 3 {
		heading += fmt.Sprintf(", which was not followed; if the API has moved, change servers.%s.base_url", s.config.Name)
	}
	// More is read than is shown, since half a secret would not be recognised.
	content, _ := io.ReadAll(io.LimitReader(response.Body, 8*longestComplaint))
	_, text, _ := textOf(response.Header.Get("Content-Type"), content)
	text = joinFilled("\n", heading, s.notes(r, response), wire.Clip(strings.TrimSpace(s.mask(r, text)), longestComplaint))
	return wire.TextResult(text).With("isError", wire.True)
}

// textOf gives a body as UTF-8, if it is text.
func textOf(contentType string, content []byte) (mediaType, text string, readable bool) {
	mediaType, parameters, _ := mime.ParseMediaType(contentType)
	if mediaType == "" || mediaType == "application/octet-stream" {
		mediaType, parameters, _ = mime.ParseMediaType(http.DetectContentType(content))
		if parameters["charset"] == "utf-8" && !utf8.Valid(content) {
			return "application/octet-stream", "", false
		}
	}
	// Vendors' own types are often text.
	unknown := strings.HasPrefix(mediaType, "application/") && utf8.Valid(content) && strings.HasPrefix(http.DetectContentType(content), "text/")
	if kindOf(mediaType) == binaryMedia && !unknown {
		return mediaType, "", false
	}
	if encoding, err := htmlindex.Get(parameters["charset"]); err == nil {
		if converted, err := encoding.NewDecoder().Bytes(content); err == nil {
			content = converted
		}
	}
	return mediaType, strings.ToValidUTF8(string(bytes.TrimPrefix(content, []byte("\uFEFF"))), "\uFFFD"), true
}
