package search

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

func tool(name, description string) wire.Item { return define(name, description, wire.Empty, "") }

func found(answer wire.JSON) (names []string) {
	for _, entry := range answer.Get("tools").Elements() {
		names = append(names, entry.Get("name").Text())
	}
	return names
}

func TestAQueryFindsItsToolFirst(t *testing.T) {
	c := newCatalog(&wire.Listing{Items: []wire.Item{
		tool("erp__summary", "Sums up every purchase order, also those that someone cancelled."),
		tool("erp__cancelPurchaseOrder", ""),
		tool("web__getHTTPStatus", ""), tool("web__listURLs", ""), tool("aws__ec2reboot", ""),
		tool("a__1", "Forks a GitHub repository."), tool("a__2", "Lists the org's members."),
		tool("a__3", "Réserver un hôtel"), tool("a__4", "顧客の請求書を作成します"), tool("a__5", "Удалить ЗАКАЗ"), tool("a__6", "ग्राहक खोजें"),
		define("a__7", "", `{"type":"object","properties":{"rows":{"items":{"anyOf":[{"properties":{"postalCode":{}}},{"enum":["express"]}]}}}}`, ""),
		tool("a__8", "broken \xff text"), tool("the", ""),
	}})
	for query, want := range map[string]string{
		"cancelling purchase orders": "erp__cancelPurchaseOrder",
		"http":                       "web__getHTTPStatus",
		"url":                        "web__listURLs",
		"reboot":                     "aws__ec2reboot",
		"github":                     "a__1",
		"repo":                       "a__1",
		"organization":               "a__2",
		"HOTEL":                      "a__3",
		"請求書":                        "a__4",
		"заказ":                      "a__5",
		"ग्राहक":                     "a__6",
		"postal code":                "a__7",
		"express":                    "a__7",
		"broken":                     "a__8",
		"the":                        "the",
		"object properties":          "",
		"?! 🙂":                       "",
	} {
		if got := strings.Join(found(c.answer(query, 1)), ""); got != want {
			t.Errorf("%q found %q, want %q", query, got, want)
		}
	}
}

func TestAnAnswerIsBoundedAndANameGetsTheWholeTool(t *testing.T) {
	schema := `{"description":` + wire.Quote(strings.Repeat("x ", 5<<10)) + `}`
	var tools []wire.Item
	for i := range 30 {
		tools = append(tools, define(fmt.Sprint("report_", i), strings.Repeat("é", 1000), schema, ""))
	}
	tools = append(tools, tool("huge", strings.Repeat("y ", firstBudget)))
	c := newCatalog(&wire.Listing{Items: tools})
	answer := c.answer("report", mostResults)
	if len(found(answer)) != mostResults || len(answer) > 40<<10 || !strings.Contains(answer.Get("note").Text(), "exact name") {
		t.Errorf("%d tools in %d bytes, with the note %s", len(found(answer)), len(answer), answer.Get("note"))
	}
	if first := c.answer("report_19", 5).Get("tools").Elements()[0]; first.Get("name") != `"report_19"` || first.Get("inputSchema") != schema {
		t.Errorf("a name found %.100s", first)
	}
	if size := len(c.answer("huge", 5)); size > 1<<10 {
		t.Errorf("a tool over the budget took %d bytes", size)
	}
}

func TestEveryAnswerNamesTheAccountsThatAreNotLinked(t *testing.T) {
	link := tool("crm__connect", "Link an account.")
	link.Link = true
	answer := newCatalog(&wire.Listing{Items: []wire.Item{link}}).answer("customers", 5)
	if !strings.Contains(answer.Get("note").Text(), "call: crm__connect") {
		t.Errorf("got %s", answer)
	}
}

func TestEqualListsShareOneCatalogAndFewAreKept(t *testing.T) {
	var kept catalogs
	of := func(name string) *catalog { return kept.of(&wire.Listing{Items: []wire.Item{tool(name, "")}}) }
	busy := of("busy")
	for i := range 3 * keptCatalogs {
		name := fmt.Sprint("t", i)
		if got := found(of(name).answer(name, 1)); !slices.Equal(got, []string{name}) || of("busy") != busy {
			t.Fatalf("list %d found %q, or the busy list was indexed again", i, got)
		}
	}
	if len(kept.recent) != keptCatalogs {
		t.Errorf("%d catalogs are kept", len(kept.recent))
	}
}

func BenchmarkSearch(b *testing.B) {
	var tools []wire.Item
	for i := range 5000 {
		tools = append(tools, tool(fmt.Sprintf("erp%d__cancelOrder%d", i%50, i), strings.Repeat("Cancels a purchase order of a customer. ", 5)))
	}
	b.Run("indexing", func(b *testing.B) {
		for b.Loop() {
			newIndex(tools)
		}
	})
	var kept catalogs
	b.Run("screened", func(b *testing.B) {
		for b.Loop() {
			kept.of(&wire.Listing{Items: tools}).answer("cancel a customer's order", usualResults)
		}
	})
}
