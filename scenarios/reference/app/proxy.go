package main

import (
	"encoding/json"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"time"
)

func proxy(upstream string) http.HandlerFunc {
	token, protocol := os.Getenv("TOKEN"), os.Getenv("PROTOCOL")
	forward := &httputil.ReverseProxy{
		// With no connection reused, Go replays no request, and every fault behind the proxy shows.
		Transport: &http.Transport{DisableKeepAlives: true, DialContext: (&net.Dialer{Timeout: 3 * time.Second}).DialContext},
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: upstream})
			r.Out.Header.Set(tokenHeader, token)
			r.Out.Header.Set(protocolHeader, protocol)
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			log.Printf("request %s: %v", r.Header.Get("X-Request-Id"), err)
			w.Header().Set("X-Shop-Component", "proxy")
			w.WriteHeader(http.StatusBadGateway)
			_ = json.NewEncoder(w).Encode(map[string]string{"reason": "upstream_failed"}) // The client may be gone.
		},
	}
	return forward.ServeHTTP
}
