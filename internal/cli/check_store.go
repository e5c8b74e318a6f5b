package cli

import (
	"fmt"
	"io"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// checkStore prints a line for the database of store.url, if there is one, and reports whether it can be used.
func (r running) checkStore(w io.Writer, asJSON bool) bool {
	if r.config.StoreURL == "" {
		return true
	}
	place, trouble := r.StoreState()
	line, text := wire.Fields(wire.Field("store", wire.Quote(place)), wire.Field("state", `"up"`)), "up"
	if trouble != nil {
		cause := r.log.Mask(trouble.Error())
		line, text = line.With("state", `"down"`).With("error", wire.Quote(cause)), "down: "+cause
	}
	if asJSON {
		fmt.Fprintln(w, line.JSON())
	} else {
		fmt.Fprintf(w, "\nThe store, %s, is %s\n", printable(place), colourState(w, text))
	}
	return trouble == nil
}
