// Spends its time in main -> outer -> middle -> inner, of which the last two are inlined, and with cgo in C as well.
// The argument is the number of rounds, each of a few milliseconds.
package main

import (
	"os"
	"strconv"
)

var sink uint64

func inner(value uint64) uint64 {
	value = value * value % 1000003
	return value*value%1000033 + 7
}

func middle(value uint64) uint64 {
	return inner(value) + 1
}

//go:noinline
func outer() {
	for i := 0; i < 300000; i++ {
		sink = middle(sink)
	}
}

func main() {
	rounds, _ := strconv.Atoi(os.Args[1])
	for i := 0; i < rounds; i++ {
		outer()
		foreign()
	}
}
