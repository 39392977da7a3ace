package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"strings"
)

// A session is its user's name and a signature, so any pod with the same SESSION_KEY can read it.
func sessionOf(user string) string {
	signature := hmac.New(sha256.New, []byte(os.Getenv("SESSION_KEY")))
	signature.Write([]byte(user))
	return fmt.Sprintf("%s.%x", user, signature.Sum(nil))
}

func logIn(w http.ResponseWriter, r *http.Request) {
	user := r.FormValue("user")
	http.SetCookie(w, &http.Cookie{Name: "session", Value: sessionOf(user), Path: "/"})
	fmt.Fprintf(w, `{"user":%q}`, user)
}

func basket(w http.ResponseWriter, r *http.Request) {
	cookie, err := r.Cookie("session")
	if err == nil {
		if user, _, _ := strings.Cut(cookie.Value, "."); cookie.Value == sessionOf(user) {
			fmt.Fprintf(w, "the basket of %s\n", user)
			return
		}
	}
	http.Error(w, "log in first", http.StatusUnauthorized)
}
