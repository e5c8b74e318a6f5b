// Command reverse is the benchmark's yardstick: the standard library's proxy, which reads no
// message. It is a program of its own so that it carries none of Patchbay's code or heap.
//
// It takes the server's URL, prints its own, and serves until its input ends. Given -memory
// and two files instead, it answers every request with their bytes, around the request's id.
package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
)

func main() {
	if len(os.Args) == 4 && os.Args[1] == "-memory" {
		serve(fromMemory(os.Args[2], os.Args[3]))
		return
	}
	target, err := url.Parse(os.Args[len(os.Args)-1])
	if err != nil || target.Host == "" {
		log.Fatal("give the URL of the server")
	}
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) },
		// The default pool keeps two connections, and would dial for most calls.
		Transport: &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true},
	}
	serve(func(w http.ResponseWriter, r *http.Request) {
		// Otherwise net/http closes the request's body when the reply begins. Under load the
		// transport may not have seen that body's end yet, and then cuts the reply short.
		if err := http.NewResponseController(w).EnableFullDuplex(); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		proxy.ServeHTTP(w, r)
	})
}

func serve(handler http.HandlerFunc) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("http://%s\n", listener.Addr())
	go func() { log.Fatal(http.Serve(listener, handler)) }()
	_, _ = io.Copy(io.Discard, os.Stdin)
}
