package bench

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
)

// serverMode makes this test's binary the target, in a process and on cores of its own.
const serverMode = "MIDFLIGHT_BENCH_SERVER"

const (
	answers = "answers"
	fails   = "fails"
	hangs   = "hangs"
)

// serve does as little as a server can, so that the generator is what runs out.
func serve(mode string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Println(listener.Addr())
	status := map[string]string{answers: "200 OK", fails: "503 Service Unavailable"}[mode]
	response := []byte("HTTP/1.1 " + status + "\r\nContent-Type: text/plain; charset=utf-8\r\n" +
		"Date: Thu, 01 Jan 2026 00:00:00 GMT\r\nContent-Length: 13\r\n\r\nhello, world\n")
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer conn.Close()
			_ = conn.(*net.TCPConn).SetLinger(0) // or a generator that gives up a thousand a second runs out of ports
			for request := make([]byte, 1024); ; {
				n, err := conn.Read(request)
				if err != nil {
					return
				}
				if mode != hangs && bytes.HasSuffix(request[:n], []byte("\r\n\r\n")) {
					_, _ = conn.Write(response) // a failure shows in the generator's count
				}
			}
		}()
	}
}

// startServer returns its URL.
func startServer(b *testing.B, mode string) string {
	b.Helper()
	_, cores := splitCores(b)
	server := pinned(b, cores, os.Args[0])
	server.Env, server.Stderr = append(os.Environ(), serverMode+"="+mode), os.Stderr
	out, err := server.StdoutPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = server.Wait() }) // the end of the benchmark's context kills it
	address, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		b.Fatal(err)
	}
	return "http://" + strings.TrimSpace(address) + "/"
}
