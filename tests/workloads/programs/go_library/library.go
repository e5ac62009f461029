// A library for host.c.
package main

import "C"

var total uint64

//go:noinline
func grind(rounds uint64) {
	for ; rounds > 0; rounds-- {
		total = total*31 + rounds
	}
}

//export Work
func Work() {
	grind(100_000_000)
}

func main() {}
