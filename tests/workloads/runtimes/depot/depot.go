// depot SCENE. Says "ready" once its goroutines are in place. For each line it reads, it reports Go's own dump of them.
package main

import (
	"bufio"
	"fmt"
	"math/rand"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"
)

var (
	never   = make(chan int)
	blocked = make(chan int)
	ledger  sync.Mutex
	shelves sync.RWMutex
	arrival = sync.NewCond(&sync.Mutex{})
	shift   sync.WaitGroup
)

//go:noinline
func takeJob(jobs chan int) int { return <-jobs }

func receiver() { takeJob(never) }
func sender()   { blocked <- 1 }
func sleeper()  { time.Sleep(time.Hour) }
func locker()   { ledger.Lock() }
func reader()   { shelves.RLock() }
func joiner()   { shift.Wait() }

func chooser() {
	select {
	case <-never:
	case <-time.After(time.Hour):
	}
}

func watcher() {
	arrival.L.Lock()
	arrival.Wait()
}

func climber(depth int) {
	if depth == 0 {
		<-never
	}
	climber(depth - 1)
}

func start(count int, work func()) {
	for i := 0; i < count; i++ {
		go work()
	}
}

func repeat(work func()) func() {
	return func() {
		for {
			work()
		}
	}
}

// In parts of 100.
func crowd(total int) {
	ledger.Lock()
	shelves.Lock()
	shift.Add(1)
	for part, work := range map[int]func(){
		35: receiver, 20: sender, 15: sleeper, 10: chooser, 8: locker, 6: watcher, 3: reader, 2: joiner,
		1: func() { climber(40) },
	} {
		start(total*part/100, work)
	}
}

type order struct{ price chan int }

var orders = make(chan order, 100)

func priceOrders() {
	for each := range orders {
		time.Sleep(10 * time.Millisecond)
		each.price <- 1
	}
}

func quote() int {
	each := order{make(chan int)}
	orders <- each
	return <-each.price
}

func postEntry() {
	ledger.Lock()
	time.Sleep(5 * time.Millisecond)
	ledger.Unlock()
}

// A quarter of the time at one site, and the rest at another.
func alternate() {
	time.Sleep(upTo(20 * time.Millisecond))
	longNap()
}

func longNap() { time.Sleep(upTo(60 * time.Millisecond)) }

func upTo(limit time.Duration) time.Duration { return time.Duration(rand.Int63n(int64(limit))) }

// Those of the other files, which take long to compile where Go's own packages must be built again.
var moreScenes = map[string]func(peer string){}

// A service with something slow in it, beside the usual crowd that has nothing to do.
func serve(scene, peer string) {
	jobs := make(chan int)
	receivers, err := strconv.Atoi(os.Getenv("RECEIVERS"))
	if err != nil {
		receivers = 10000
	}
	start(receivers, receiver)
	start(50, func() {
		for range jobs {
		}
	})
	start(20, repeat(func() { time.Sleep(30 * time.Millisecond); jobs <- 1 }))

	switch scene {
	case "channel":
		go priceOrders()
		start(8, repeat(func() { quote() }))
	case "mutex":
		start(8, repeat(postEntry))
	default:
		moreScenes[scene](peer)
	}
}

func dump() string {
	text := make([]byte, 256<<20)
	return string(text[:runtime.Stack(text, true)])
}

func main() {
	argument := append(os.Args, "")[2]
	switch os.Args[1] {
	case "crowd":
		total, _ := strconv.Atoi(argument)
		crowd(total)
		for strings.Contains(dump(), "[runnable") {
			time.Sleep(10 * time.Millisecond)
		}
	case "naps":
		start(200, repeat(alternate))
	default:
		serve(os.Args[1], argument)
	}
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Printf("%q\n", dump())
	}
}
