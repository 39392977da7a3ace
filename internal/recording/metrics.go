package recording

import (
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/midflight-dev/midflight/results"
)

// liveMetrics is the Prometheus endpoint. A nil one does nothing.
type liveMetrics struct {
	server   *http.Server
	streams  []results.Stream
	requests *prometheus.CounterVec
	latency  *prometheus.HistogramVec
	phase    *prometheus.GaugeVec
}

func serveMetrics(address string, run results.Run) (*liveMetrics, error) {
	if address == "" {
		return nil, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--metrics: %w", err)
	}
	m := &liveMetrics{
		streams: run.Streams,
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "midflight_requests_total", Help: "Requests that have ended.",
		}, []string{"stream", "class"}),
		latency: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "midflight_request_duration_seconds", Help: "From when a request was due.",
		}, []string{"stream"}),
		phase: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "midflight_phase", Help: "1 for the present phase.",
		}, []string{"phase"}),
	}
	// A series that began at its first failure would hide that failure from rate().
	classes := []results.Class{results.OK, results.Transport, results.Platform, results.Unattributed, results.Unsent}
	for _, stream := range run.Streams {
		for _, class := range classes {
			m.requests.WithLabelValues(stream.Name, string(class))
		}
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.requests, m.latency, m.phase,
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collectors.NewGoCollector())
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	m.server = &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = m.server.Serve(listener) }() // It returns once it is closed.
	return m, nil
}

func (m *liveMetrics) count(s *results.Sample) {
	if m == nil {
		return
	}
	name := m.streams[s.Stream].Name
	m.requests.WithLabelValues(name, string(s.Class)).Inc()
	if s.Class != results.Unsent {
		m.latency.WithLabelValues(name).Observe(s.Latency.Seconds())
	}
}

func (m *liveMetrics) enter(phase string) {
	if m != nil {
		m.phase.Reset()
		m.phase.WithLabelValues(phase).Set(1)
	}
}

func (m *liveMetrics) close() {
	if m != nil {
		m.server.Close()
	}
}
