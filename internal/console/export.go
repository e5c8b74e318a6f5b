package console

import (
	"bufio"
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/excerpt"
)

const (
	// mostExports leaves some of the trail's readers to the pages.
	mostExports = 2
	// exportPatience is how long a download may stand still.
	exportPatience = time.Minute
)

// exporter holds a token for each export that runs.
type exporter chan struct{}

func (x exporter) serve(r *request) error {
	query, given, err := trailQuery(r, 0)
	if err = cmp.Or(err, query.Validate()); err != nil {
		return fault(http.StatusBadRequest, "%v", err)
	}
	file := &download{w: r.w, format: cmp.Or(given.Get("format"), "jsonl")}
	out := bufio.NewWriterSize(file, 64<<10)
	var printer excerpt.Printer
	switch file.format {
	case "jsonl":
		printer, file.mediaType = excerpt.NewLines(out), "application/jsonl"
	case "csv":
		printer, file.mediaType = excerpt.NewCSV(out), "text/csv; charset=utf-8"
	default:
		return fault(http.StatusBadRequest, "there is no format %.40q; choose jsonl or csv", file.format)
	}
	select {
	case x <- struct{}{}:
		defer func() { <-x }()
	default:
		return fault(http.StatusTooManyRequests, "%d exports are running; try again when one has ended", mostExports)
	}
	r.linger()
	if err = r.console.Records.Each(r.Context(), query, printer.Print); err != nil && !file.begun {
		return fault(http.StatusServiceUnavailable, "%v", storeFault(err))
	}
	if err = cmp.Or(err, printer.Flush(), out.Flush()); err != nil {
		r.console.Log.Warn("an export of the trail was cut short", "user", r.who.User, "cause", err.Error())
		// Breaking the connection is the one way left to say that the file is not whole.
		panic(http.ErrAbortHandler)
	}
	file.begin()
	return nil
}

// download sends its headers with its first bytes, so that until then a failure can have a page.
type download struct {
	w                 http.ResponseWriter
	format, mediaType string
	begun             bool
}

func (d *download) begin() {
	if !d.begun {
		d.begun = true
		d.w.Header().Set("Content-Type", d.mediaType)
		d.w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="patchbay-trail-%s.%s"`, time.Now().Format("20060102-150405"), d.format))
	}
}

func (d *download) Write(b []byte) (int, error) {
	d.begin()
	control := http.NewResponseController(d.w)
	_ = control.SetWriteDeadline(time.Now().Add(exportPatience)) // without it, the connection's end is waited for
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	return d.w.Write(b)
}
