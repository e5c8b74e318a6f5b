package audit

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/patchbay-mcp/patchbay/audit/internal/chain"
)

// sinksFolder has a file for each sink, which says how far it has come.
const sinksFolder = "sinks"

// position is the content of a sink's file.
type position struct {
	Version int          `json:"v"`
	Chains  chain.Cursor `json:"chains"`
}

func positionPath(dir, sink string) string { return filepath.Join(dir, sinksFolder, sink+".json") }

// loadPosition returns the journal's start if there is no file, and also along with an error.
func loadPosition(path string) (chain.Cursor, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return chain.Cursor{}, nil
	}
	var saved position
	if err == nil {
		err = json.Unmarshal(content, &saved)
	}
	if err == nil && saved.Chains == nil {
		err = errors.New("the file names no chains")
	}
	if err != nil {
		return chain.Cursor{}, err
	}
	return saved.Chains, nil
}

// savePosition may fail, as on a full disk. That only means more records sent twice if the process then ends.
func savePosition(path string, cursor chain.Cursor) {
	content, _ := json.Marshal(position{1, cursor})
	if os.WriteFile(path+".new", content, 0o600) == nil {
		_ = os.Rename(path+".new", path)
	}
}
