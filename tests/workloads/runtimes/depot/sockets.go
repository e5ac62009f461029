package main

import (
	"bufio"
	"fmt"
	"net"
	"time"
)

func listen(serve func(net.Listener)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	go serve(listener)
	return listener.Addr().String()
}

func answerSlowly(connection net.Conn) {
	for scanner := bufio.NewScanner(connection); scanner.Scan(); {
		time.Sleep(20 * time.Millisecond)
		fmt.Fprintln(connection)
	}
}

func lookUp(connection net.Conn) {
	fmt.Fprintln(connection)
	connection.Read(make([]byte, 1))
}

func init() {
	moreScenes["peer"] = func(peer string) {
		listen(func(listener net.Listener) { listener.Accept() })
		start(8, func() {
			connection, _ := net.Dial("tcp", peer)
			repeat(func() { lookUp(connection) })()
		})
	}
	moreScenes["slow-peer"] = func(string) {
		fmt.Printf("%q\n", listen(func(listener net.Listener) {
			for {
				connection, _ := listener.Accept()
				go answerSlowly(connection)
			}
		}))
	}
}
