package console

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"html/template"
	"net/http"
	"slices"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// resultBlock is one piece of a result's content.
type resultBlock struct {
	Label, Text string
	Image       template.URL
}

// rasterTypes cannot hold a script, as SVG can.
var rasterTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

func (t *toolRun) Blocks() (blocks []resultBlock) {
	for _, content := range wire.JSON(t.Result).Get("content").Elements() {
		kind := content.Get("type").Text()
		if kind == "resource" {
			content = content.Get("resource")
		}
		block := resultBlock{Text: content.Get("text").Text()}
		if kind == "text" {
			blocks = append(blocks, block)
			continue
		}
		facts := []string{strings.ReplaceAll(kind, "_", " "), content.Get("name").Text(), content.Get("uri").Text(), content.Get("mimeType").Text()}
		if encoded := cmp.Or(content.Get("data").Text(), content.Get("blob").Text()); encoded != "" {
			// The type is what the bytes show, not what the server says.
			data, err := base64.StdEncoding.DecodeString(encoded)
			if found := http.DetectContentType(data); err == nil && slices.Contains(rasterTypes, found) {
				block.Image = template.URL("data:" + found + ";base64," + base64.StdEncoding.EncodeToString(data)) //nolint:gosec // both parts are ours
			} else {
				facts = append(facts, fmt.Sprintf("%d bytes, not shown", len(data)))
			}
		}
		block.Label = strings.Join(slices.DeleteFunc(facts, func(fact string) bool { return fact == "" }), " · ")
		blocks = append(blocks, block)
	}
	return blocks
}
