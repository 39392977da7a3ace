package release

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/client-go/tools/clientcmd"
)

// childMarker in the environment turns any program that links this package into the child of StartUpgrade.
const childMarker = "MIDFLIGHT_HELM_CHILD"

// reportsFD keeps the child's reports apart from whatever else the program prints as it starts.
const reportsFD = 3

// This file's name sorts after quiet.go, whose settings the child needs: Go runs a package's inits in that order.
func init() {
	if os.Getenv(childMarker) == "" {
		return
	}
	if err := serveAsChild(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serveAsChild() error {
	// A kubeconfig's credential plugin must inherit neither.
	_ = os.Unsetenv(childMarker)
	syscall.CloseOnExec(reportsFD)

	registerValueTypes()
	var order childOrder
	if err := gob.NewDecoder(os.Stdin).Decode(&order); err != nil {
		return fmt.Errorf("%s is set, but the input is not an upgrade: %w", childMarker, err)
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // ends when the parent does
		os.Exit(1)
	}()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()

	reports := gob.NewEncoder(os.NewFile(reportsFD, "reports"))
	hooks, err := order.upgrade(ctx, func(report childReport) { _ = reports.Encode(report) })
	last := childReport{Done: true, Hooks: hooks, Rejected: errors.Is(err, ErrRejected), TimedOut: errors.Is(err, ErrTimedOut)}
	last.Clash = errors.Is(err, ErrClash)
	if err != nil {
		last.Failure = err.Error()
	}
	return reports.Encode(last)
}

func (o childOrder) upgrade(ctx context.Context, report func(childReport)) ([]Hook, error) {
	file, err := clientcmd.LoadFromFile(o.Kubeconfig)
	if err == nil {
		err = clientcmd.ResolveLocalPaths(file)
	}
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, file.CurrentContext, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig %s: %w", o.Kubeconfig, err)
	}
	config.QPS, config.Burst, config.ContentType = o.QPS, o.Burst, o.ContentType
	client, err := NewClient(config, o.Name, o.Namespace, func(line string) { report(childReport{Log: line}) })
	if err != nil {
		return nil, err
	}
	if o.Guarded {
		// A creation is in the pipe before it is sent, so the parent knows of it even if this process is killed.
		tell := func(change ledgerChange) { report(childReport{Change: &change}) }
		client.ledger = &ledger{api: client.api, ledgerBook: &ledgerBook{state: o.Ledger, tell: tell}}
	}
	return client.Upgrade(ctx, &Chart{files: o.Files}, o.Values, o.Options)
}
