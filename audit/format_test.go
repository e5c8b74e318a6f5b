package audit

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/audit/internal/chain"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// The sample's signing key is gone, so it cannot be made anew to suit a change of format.
var sampleProof = Proof{
	Keys:        []string{"ed25519:3f504e724d93b26a38325975849f958138f0246e4601578202491b0f2d6f3517"},
	Checkpoints: []string{"patchbay1.checkpoint.20261228T080000Z-6a21d2cd610c.1.5.b2c2c780e43e89e7c14ca7b78eaa24658b8542653006daebf7815eab456c0154.1798444800000000.c6bebfbb661f31747b1717e2b66d7de6003633844bce2398a317c3c368de7a680dfcce881eb9cc06236c22719dd4d7d14f047a674133fdc8a0ad3ac85dedb20e"},
}

func TestFormatVersion1VerifiesAndListsWithEveryTypeOfRecord(t *testing.T) {
	t.Parallel()
	r := verified(t, "testdata/v1", sampleProof)
	if r.Chains != 3 || r.Unsigned != 0 || r.PrunedBefore.IsZero() || len(list(t, "testdata/v1")) != 8 {
		t.Errorf("got %+v", r)
	}
	types := map[string]int{}
	segments, err := chain.Segments("testdata/v1")
	noError(t, err)
	for _, segment := range segments {
		file, err := segment.Open(0)
		noError(t, err)
		lines, err := io.ReadAll(file)
		noError(t, errors.Join(err, file.Close()))
		for line := range strings.Lines(string(lines)) {
			types[wire.JSON(line).Get("type").Text()]++
		}
	}
	if got := fmt.Sprint(types); got != "map[anchor:2 answer:1 checkpoint:4 end:6 question:1 segment:3 start:8 witness:2]" {
		t.Errorf("got %s", got)
	}
	if got := filesOf(t, "testdata/v1"); got != "2.jsonl.gz 1.jsonl 1.jsonl" {
		t.Errorf("the files are %s", got)
	}
}
