package main

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
)

// toolName is the first tool of each server. The others do the same, under names that begin so.
const toolName = "echo"

func nameOfTool(i int) string {
	if i == 0 {
		return toolName
	}
	return fmt.Sprintf("%s_records_%d", toolName, i)
}

func nameOfServer(i int) string {
	if i == 0 {
		return "bench"
	}
	return fmt.Sprintf("bench%d", i)
}

// publicNames are the tools as Patchbay lists them, in an order that changes the server at each step.
func publicNames(z size) (names []string) {
	for tool := range z.tools {
		for server := range z.servers {
			names = append(names, nameOfServer(server)+"__"+nameOfTool(tool))
		}
	}
	return names
}

// toolList is one server's array of tools. Those after the first are of a usual size, and no two are alike.
func toolList(server, tools int) string {
	list := []string{`{"name":"` + toolName + `","description":"Returns its text, with 1 MiB more if large.","inputSchema":` +
		`{"type":"object","properties":{"text":{"type":"string"},"large":{"type":"boolean"}},"required":["text"]}}`}
	for i := 1; i < tools; i++ {
		list = append(list, fmt.Sprintf(`{"name":%[1]q,"title":"Search collection %[2]d.%[3]d",`+
			`"description":"Searches collection %[2]d.%[3]d for records that match a query, newest first. Use it when the user asks about `+
			`a record and you do not know its id.\nPut a phrase in \"quotes\" to match it whole. A long result comes in pages.",`+
			`"inputSchema":{"type":"object","properties":{"text":{"type":"string","description":"What to look for in collection %[2]d.%[3]d"},`+
			`"large":{"type":"boolean","description":"Whether to return each record in full","default":false},`+
			`"state":{"type":"string","enum":["open","closed","all"],"description":"Which records to include"},`+
			`"limit":{"type":"integer","minimum":1,"maximum":100,"description":"The most records on a page"}},"required":["text"]},`+
			`"annotations":{"readOnlyHint":true,"openWorldHint":false}}`, nameOfTool(i), server, i))
	}
	return "[" + strings.Join(list, ",") + "]"
}

// bulk is what a result carries beside the call's text.
type bulk int

const (
	noBulk bulk = iota
	textBulk
	imageBulk
)

func (b bulk) String() string {
	return [...]string{"small results", "1 MiB of text", "1 MiB of base64"}[b]
}

// argument is how a call asks for it.
func (b bulk) argument() string {
	return [...]string{`"large":false`, `"large":true`, `"image":true`}[b]
}

// filler is the inside of a JSON string: 1 MiB of lines, with escapes as a file's text has them.
var filler = sync.OnceValue(func() []byte {
	const line = `A line of a \"large\" result, as a tool that reads files gives\n`
	return bytes.Repeat([]byte(line), 1<<20/len(line))
})

// picture is 1 MiB of base64, as random as a compressed image's and the same in every process.
var picture = sync.OnceValue(func() []byte {
	data := make([]byte, 3<<18)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // never fails
	return base64.StdEncoding.AppendEncode(nil, data)
})
