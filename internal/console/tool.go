package console

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

type toolPage struct {
	catalogItem
	As     viewer          `json:"-"`
	Fields []argumentField `json:"-"`
	// Raw is the arguments as JSON, and RawUsed says that they were sent so.
	Raw     string `json:"-"`
	RawUsed bool   `json:"-"`
	// Problem says why nothing was run.
	Problem string   `json:"-"`
	Run     *toolRun `json:"-"`
}

// toolRun is a call that the console made.
type toolRun struct {
	Result jsontext.Value `json:"result"`
	// ID is the call's in the trail, if it could be told from others.
	ID string `json:"id,omitempty"`

	took time.Duration
	// like chooses such calls in the trail.
	like url.Values
}

func (c *Console) showTool(r *request) (p toolPage, err error) {
	var lists Lists
	if p.As, lists, err = c.view(r); err != nil {
		return p, err
	}
	p.Name, p.Raw = r.URL.Query().Get("name"), string(wire.Empty)
	i := slices.IndexFunc(lists.Items[wire.Tools], func(tool wire.Item) bool { return tool.Name == p.Name })
	if i < 0 {
		return p, fault(http.StatusNotFound, "there is no tool %.200q for %s; its server may be down, or a group, filter, rule or pin may hide it", p.Name, p.As.User)
	}
	p.Server, p.Definition = lists.ServerOf(wire.Tools, p.Name), jsontext.Value(lists.Items[wire.Tools][i].Definition)
	p.Fields = argumentFields(p.get("inputSchema"))
	return p, nil
}

var errRunAsOther = fault(http.StatusBadRequest, "a tool runs as you alone; leave out user, groups and profile")

func (c *Console) runFromAPI(r *request) error {
	var body struct {
		Arguments jsontext.Value `json:"arguments"`
	}
	if err := decode(r, &body); err != nil {
		return err
	}
	r.linger()
	p, err := c.showTool(r)
	if p.As.Imagined {
		return errRunAsOther
	} else if err != nil {
		return err
	}
	// As in MCP, null stands for none.
	if !wire.JSON(body.Arguments).Given() {
		body.Arguments = nil
	}
	run, err := c.runTool(r, p.catalogItem, string(body.Arguments))
	if err == nil {
		writeJSON(r.w, http.StatusOK, run)
	}
	return err
}

// runFromForm answers with the form as it was filled in, whatever comes of it.
func (c *Console) runFromForm(r *request) error {
	r.linger() // the gate has read the body
	if err := r.readForm(); err != nil {
		return err
	}
	p, err := c.showTool(r)
	if p.As.Imagined {
		return errRunAsOther
	} else if err != nil {
		// The tool has gone since the form was made.
		for _, key := range slices.Sorted(maps.Keys(r.PostForm)) {
			if name, ok := strings.CutPrefix(key, argumentPrefix); ok {
				p.Fields = append(p.Fields, argumentField{Name: name, Control: "long"})
			}
		}
	}
	p.RawUsed = r.PostForm.Has("arguments")
	if p.RawUsed {
		p.Raw = r.PostForm.Get("arguments")
	}
	arguments, mistake := readArguments(p.Fields, r.PostForm, c.Config().Limits.Depth)
	if err = cmp.Or(err, mistake); err == nil {
		if !p.RawUsed {
			p.Raw = indented(string(arguments))
		}
		p.Run, err = c.runTool(r, p.catalogItem, string(arguments))
	}
	status := http.StatusOK
	if err != nil {
		status, p.Problem = http.StatusUnprocessableEntity, err.Error()
	}
	r.render(status, "tool", p)
	return nil
}

func (c *Console) runTool(r *request, tool catalogItem, arguments string) (*toolRun, error) {
	tools, err := c.Servers.Toolbox(r.who)
	if err != nil {
		return nil, fault(http.StatusForbidden, "%v", err)
	}
	began := time.Now()
	result := tools.Call(r.Context(), tool.Name, arguments)
	run := &toolRun{Result: jsontext.Value(result.JSON()), took: time.Since(began), like: url.Values{"user": {r.who.User}, "server": {tool.Server}}}

	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	query := audit.Query{
		Since: began.Truncate(time.Millisecond), Users: []string{r.who.User}, Methods: []string{wire.CallTool}, Text: []string{ClientName}, Limit: 10,
	}
	var entries []audit.Entry
	err = c.Servers.Trail(ctx, func(ctx context.Context, trail *audit.Trail) error {
		return trail.Each(ctx, query, func(e audit.Entry, _ int) error {
			if e.Client == ClientName && e.Method == wire.CallTool {
				entries = append(entries, e)
			}
			return nil
		})
	})
	// Otherwise the result is still shown, with a link to the like of it.
	if err == nil && len(entries) == 1 {
		run.ID = entries[0].ID
		run.like.Set("name", entries[0].Name)
	}
	return run, nil
}

func (t *toolRun) Failed() bool { return wire.JSON(t.Result).Get("isError") == wire.True }
func (t *toolRun) Took() string { return shortMillis(float64(t.took) / float64(time.Millisecond)) }

func (t *toolRun) Like(root string) string { return root + "/ui/trail?" + t.like.Encode() }

func (t *toolRun) Structured() jsontext.Value {
	return jsontext.Value(wire.JSON(t.Result).Get("structuredContent"))
}

// ShortText bounds what a browser is given of one value.
func (toolPage) ShortText(text string) string {
	const longest = 256 << 10
	if len(text) <= longest {
		return text
	}
	return fmt.Sprintf("%s\n[%d more bytes are not shown; patchbay call prints a whole result]", wire.Clip(text, longest), len(text)-longest)
}
