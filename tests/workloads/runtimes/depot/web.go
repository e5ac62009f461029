package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
)

func fetchRates(address string) {
	if response, err := http.Get("http://" + address); err == nil {
		io.Copy(io.Discard, response.Body)
		response.Body.Close()
	}
}

func showRates(http.ResponseWriter, *http.Request) { longNap() }

func init() {
	moreScenes["http"] = func(peer string) { start(8, repeat(func() { fetchRates(peer) })) }
	moreScenes["slow-http"] = func(string) {
		fmt.Printf("%q\n", listen(func(listener net.Listener) { http.Serve(listener, http.HandlerFunc(showRates)) }))
	}
}
