// Command app gives away all that it knows: its settings in its log, and each request in its response.
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
)

func main() {
	log.Print("started with ", os.Args[1:])
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "SAY_") {
			encoded, _ := json.Marshal(value)
			log.Printf("%s %q %s", value, value, encoded)
		}
	}
	http.HandleFunc("/ready", func(http.ResponseWriter, *http.Request) {})
	http.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if os.Getenv("BROKEN") != "true" {
			return
		}
		body, _ := io.ReadAll(r.Body)
		_, password, _ := r.BasicAuth()
		said := fmt.Sprintf("cannot serve %s %s %s %q", r.URL, r.Header.Get("Authorization"), password, body)
		log.Print(said)
		http.Error(w, said, http.StatusInternalServerError)
	})
	log.Fatal(http.ListenAndServe(":8080", nil))
}
