package main

import (
	"bytes"
	"log"
	"net/http"
	"os"
	"time"
)

// The defects that show only after a pod has served for a while.

// crashAfter leaves a mark that outlives the container, so that unless it is to loop, the pod recovers.
func crashAfter(fuse time.Duration, loop bool) {
	const mark = "/scratch/crashed"
	if _, err := os.Stat(mark); err == nil {
		if !loop {
			return
		}
		fuse = 2 * time.Second
	}
	time.AfterFunc(fuse, func() {
		if err := os.WriteFile(mark, nil, 0o600); err != nil {
			log.Print(err)
		}
		log.Print("fatal: the cache refresh hit a nil map")
		os.Exit(2)
	})
}

// leak holds on to one more MiB at each interval.
func leak(every time.Duration) {
	var held [][]byte
	for range time.Tick(every) {
		held = append(held, bytes.Repeat([]byte{1}, 1<<20)) //nolint:staticcheck // never using it is the defect
	}
}

// withSpell fails every request for a few seconds, once the process has reached an age.
func withSpell(age time.Duration, status int, next http.HandlerFunc) http.HandlerFunc {
	const spell = 5 * time.Second
	return func(w http.ResponseWriter, r *http.Request) {
		if since := time.Since(started) - age; age > 0 && since > 0 && since < spell {
			http.Error(w, "compacting", status)
			return
		}
		next(w, r)
	}
}
