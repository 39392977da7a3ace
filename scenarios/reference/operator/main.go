// Command operator is the part of the reference chart that stores things: a controller with a webhook, and a store
// of orders on a SQL database. With no settings it is sound; each setting plants one defect.
package main

import (
	"context"
	"errors"
	"log"
	"net/http"
	"os"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"
)

var version = os.Getenv("VERSION")

// isCandidate is true of the release that brings the tier, tags and note fields, and the second migration.
var isCandidate = version >= "1.2.0"

func setting(name, value string) bool { return os.Getenv(name) == value }

func main() {
	log.SetFlags(log.Ltime | log.Lmicroseconds | log.LUTC)
	run := runController
	if setting("ROLE", "store") {
		run = runStore
	}
	if err := run(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}

// oneRequestEach keeps no connection alive, so none can be closed just as a request goes out on it.
func oneRequestEach(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		next.ServeHTTP(w, r)
	})
}

// serve returns once ctx has ended and the requests in flight have too.
func serve(ctx context.Context, routes http.Handler) error {
	server := &http.Server{Addr: ":8080", Handler: oneRequestEach(routes), ReadHeaderTimeout: time.Minute}
	stopped := make(chan error, 1)
	context.AfterFunc(ctx, func() { stopped <- server.Shutdown(context.Background()) })
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return <-stopped
}
