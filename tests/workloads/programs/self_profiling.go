// Writes Go's own CPU, heap and block profiles of itself into the current directory.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
	"time"
)

var kept [][]byte
var sink uint64

func mix(value uint64) uint64 {
	return (value ^ value>>29) * 0x9e3779b97f4a7c15
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano())
}

//go:noinline
func spin(depth int, length time.Duration) {
	if depth > 0 {
		spin(depth-1, length)
		return
	}
	for end := cpuTime() + length; cpuTime() < end; {
		for i := uint64(0); i < 1000000; i++ {
			sink = mix(sink + i)
		}
	}
}

//go:noinline
func allocate() {
	for i := 0; i < 100; i++ {
		kept = append(kept, make([]byte, 65536))
	}
}

func create(name string) *os.File {
	file, err := os.Create(name)
	if err != nil {
		panic(err)
	}
	return file
}

func main() {
	runtime.MemProfileRate = 1
	runtime.SetBlockProfileRate(1)
	allocate()
	<-time.After(20 * time.Millisecond)

	pprof.StartCPUProfile(create("cpu"))
	pprof.Do(context.Background(), pprof.Labels("job", "deep"), func(context.Context) { spin(3, 200*time.Millisecond) })
	spin(0, 100*time.Millisecond)
	pprof.StopCPUProfile()

	runtime.GC()
	pprof.Lookup("allocs").WriteTo(create("allocs"), 0)
	pprof.Lookup("block").WriteTo(create("block"), 0)
}
