// Command program is what an agent's pod runs. It opens no port: the harness reaches it by running a second copy in
// its container, and that copy joins its own input and output to the first one's socket.
//
//	program serve SOCKET FIRST_WAIT
//	program relay unix|tcp ADDRESS
//	program copy PATH
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/midflight-dev/midflight/internal/load/agent"
)

func main() {
	err := errors.New("usage: serve SOCKET FIRST_WAIT | relay NETWORK ADDRESS | copy PATH")
	if len(os.Args) == 4 && os.Args[1] == "serve" {
		err = serve(os.Args[2], os.Args[3])
	} else if len(os.Args) == 4 && os.Args[1] == "relay" {
		err = relay(os.Args[2], os.Args[3])
	} else if len(os.Args) == 3 && os.Args[1] == "copy" {
		err = copyItself(os.Args[2])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func serve(socket, wait string) error {
	firstWait, err := time.ParseDuration(wait)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	net.DefaultResolver = agent.NewResolver()
	return agent.Serve(ctx, listener, firstWait)
}

// copyItself lets the program run in a container of any image, which may have no shell and no cp.
func copyItself(to string) error {
	program, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return err
	}
	return os.WriteFile(to, program, 0o555)
}

// relay returns when either side has ended.
func relay(network, address string) error {
	conn, err := net.DialTimeout(network, address, 10*time.Second)
	if err != nil {
		return err
	}
	ended := make(chan error, 2)
	pipe := func(to io.Writer, from io.Reader) {
		_, err := io.Copy(to, from)
		ended <- err
	}
	go pipe(conn, os.Stdin)
	go pipe(os.Stdout, conn)
	return <-ended
}
