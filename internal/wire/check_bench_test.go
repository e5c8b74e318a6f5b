package wire

import (
	"strings"
	"testing"
)

func BenchmarkCheckBesideJSONText(b *testing.B) {
	for name, part := range map[string]string{
		"text":    `"` + strings.Repeat(`A line of a \"large\" result, as a tool that reads files gives\n`, 1<<14) + `"`,
		"base64":  `"` + strings.Repeat("QUJD", 1<<18) + `"`,
		"records": "[" + strings.Repeat(`{"id":1234,"name":"a record","tags":["a","b"],"done":false},`, 1<<14) + "0]",
	} {
		message := `{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":` + part + `}]}}`
		b.Run(name+"/ours", func(b *testing.B) {
			for b.SetBytes(int64(len(message))); b.Loop(); {
				if _, err := CheckMessage(message, 9); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(name+"/jsontext", func(b *testing.B) {
			for b.SetBytes(int64(len(message))); b.Loop(); {
				if !view(message).IsValid(lenient) {
					b.Fatal("invalid")
				}
			}
		})
	}
}
