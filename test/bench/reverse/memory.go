package main

import (
	"bytes"
	"errors"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
)

// fromMemory does the least that a server with a ready reply could: it finds the id, and writes.
func fromMemory(headFile, tailFile string) http.HandlerFunc {
	head, headErr := os.ReadFile(headFile)
	tail, tailErr := os.ReadFile(tailFile)
	if err := errors.Join(headErr, tailErr); err != nil {
		log.Fatal(err)
	}
	return func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body) // the host checks the id that comes back
		_, id, _ := bytes.Cut(request, []byte(`"id":`))
		id, _, _ = bytes.Cut(id, []byte(","))
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(len(head)+len(id)+len(tail)))
		_, _ = w.Write(head)
		_, _ = w.Write(id)
		_, _ = w.Write(tail)
	}
}
