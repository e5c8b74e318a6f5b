package search

import (
	"slices"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

func TestRankingWeighsSynonymsPhrasesAndNames(t *testing.T) {
	for _, c := range []struct {
		behaviour, query string
		tools, want      []string
	}{
		{"synonyms", "erasing folders", []string{"create_directory", "delete_user", "delete_directory", "ping"}, []string{"delete_directory", "create_directory", "delete_user"}},
		{"the word before a rarer synonym", "delete", []string{"erase_x1", "delete_x2", "delete_x3", "delete_x4"}, []string{"delete_x2", "delete_x3", "delete_x4", "erase_x1"}},
		{"synonyms do not add up", "delete", []string{"erase_remove_purge", "delete_red_fox"}, []string{"delete_red_fox", "erase_remove_purge"}},
		{"a phrase with a stop word", "turn off", []string{"enable", "disable"}, []string{"disable"}},
		{"a phrase is matched whole", "PR", []string{"pull_image", "request_leave", "pull_request"}, []string{"pull_request"}},
		{"a phrase is not its first word", "provision", []string{"set_color"}, nil},
		{"two words for one", "check out", []string{"checklist", "checkout"}, []string{"checkout", "checklist"}},
		{"the name that is covered best", "fox", []string{"fox_den", "fox_red", "hen_red", "owl_red"}, []string{"fox_red", "fox_den"}},
	} {
		t.Run(c.behaviour, func(t *testing.T) {
			var tools []wire.Item
			for _, name := range c.tools {
				tools = append(tools, tool(name, ""))
			}
			var got []string
			for _, i := range newIndex(tools).rank(c.query) {
				got = append(got, c.tools[i])
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("%q found %q, want %q", c.query, got, c.want)
			}
		})
	}
}

func TestEveryEntryOfTheThesaurusCanBeFoundInAQuery(t *testing.T) {
	for line := range strings.Lines(thesaurusFile) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		for entry := range strings.FieldsSeq(line) {
			if key := stems(entry); len(key) > 2 || thesaurus()[strings.Join(key, " ")] == nil {
				t.Errorf("%q has over two words, or no synonym", entry)
			}
		}
	}
}
