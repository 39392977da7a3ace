// Command app is midflight's reference server. With no settings it is sound; each setting plants one defect.
// It uses only the standard library, so that it builds anywhere.
package main

import (
	"cmp"
	"io"
	"log"
	"net/http"
	"os"
	"syscall"
	"time"
)

var (
	started = time.Now()
	pod     = os.Getenv("HOSTNAME")
	version = os.Getenv("VERSION")
)

func main() {
	log.SetFlags(log.Ltime | log.Lmicroseconds | log.LUTC)
	if migration := duration("MIGRATE_FOR"); migration > 0 {
		migrate(migration)
		return
	}
	if len(os.Args) == 2 {
		if err := fetch(os.Args[1]); err != nil {
			log.Fatal(err)
		}
		return
	}
	warmUp := duration("WARM_UP")
	work := web()
	if upstream := os.Getenv("UPSTREAM"); upstream != "" {
		work = proxy(upstream)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("/alive", answerOK)
	routes.Handle("/ready", whenWarm(warmUp, withSpell(duration("UNREADY_AT"), http.StatusServiceUnavailable, answerOK)))
	routes.HandleFunc("/login", logIn)
	routes.HandleFunc("/basket", basket)
	routes.HandleFunc("/events", events)
	routes.HandleFunc("/socket", socket)
	routes.HandleFunc("/shop.Shop/GetStock", getStock)
	routes.Handle("/", whenWarm(warmUp, withSpell(duration("FAILING_AT"), http.StatusInternalServerError, work)))
	if fuse := duration("CRASH_AFTER"); fuse > 0 {
		crashAfter(fuse, os.Getenv("CRASH_LOOP") == "true")
	}
	if every := duration("LEAK_EVERY"); every > 0 {
		go leak(every)
	}
	if os.Getenv("LOCK_FILE") == "true" {
		takeLock()
	}
	if folder := os.Getenv("LEASE"); folder != "" {
		awaitLease(folder)
	}
	log.Printf("shop %s starting", version)
	if err := serve(":"+cmp.Or(os.Getenv("PORT"), "8080"), routes, os.Getenv("SHUTDOWN")); err != nil {
		log.Fatal(err)
	}
	log.Print("stopped")
}

// migrate ends by making the file that stands for the new schema, if there is to be one.
func migrate(length time.Duration) {
	time.Sleep(length)
	if schema := os.Getenv("SCHEMA"); schema != "" {
		if err := os.WriteFile(schema, nil, 0o644); err != nil {
			log.Fatal("the migration failed: ", err)
		}
	}
}

func answerOK(http.ResponseWriter, *http.Request) {}

func whenWarm(warmUp time.Duration, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Pod", pod)
		if time.Since(started) < warmUp {
			http.Error(w, "still loading", http.StatusServiceUnavailable)
			return
		}
		next(w, r)
	}
}

// takeLock never looks whether the holder is alive, so after a SIGKILL the pod cannot start again.
// A pod that is replaced gets an empty volume, which is why no plain upgrade shows it.
func takeLock() {
	if err := os.Mkdir("/scratch/lock", 0o700); err != nil {
		log.Fatal("fatal: another instance holds the lock: ", err)
	}
}

// awaitLease returns once no other pod leads. The lease is held until the process ends.
func awaitLease(folder string) {
	lease, err := syscall.Open(folder, syscall.O_RDONLY, 0)
	if err == nil {
		err = syscall.Flock(lease, syscall.LOCK_EX)
	}
	if err != nil {
		log.Fatal("the lease: ", err)
	}
}

func duration(name string) time.Duration {
	text := os.Getenv(name)
	if text == "" {
		return 0
	}
	value, err := time.ParseDuration(text)
	if err != nil {
		log.Fatalf("%s: %v", name, err)
	}
	return value
}

// fetch is the app as a client, for a probe that runs a command.
func fetch(url string) error {
	response, err := http.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(os.Stdout, response.Body)
	return err
}
