package traffic

import (
	"bytes"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// BenchmarkRequest paces a keep-alive stream at 5,000 a second, so ns/op is only the interval.
// cpu-ns/op is the whole process's, and includes a server that allocates nothing per request.
func BenchmarkRequest(b *testing.B) {
	const rate = 5000
	address := serveRaw(b, func(conn *net.TCPConn) {
		buffer, answer := make([]byte, 4096), []byte(okResponse)
		for {
			n, err := conn.Read(buffer)
			if err != nil {
				return
			}
			if bytes.HasSuffix(buffer[:n], []byte("\r\n\r\n")) {
				_, _ = conn.Write(answer) // a failure shows in the count
			}
		}
	})
	ok := 0
	options := Options{For: time.Duration(b.N) * time.Second / rate, Sink: func(s *results.Sample, _ Socket) {
		if s.Class == results.OK {
			ok++
		}
	}}
	b.ReportAllocs()
	b.ResetTimer()
	before := cpuTime(b)
	load, err := Begin([]Stream{{URL: "http://" + address, Rate: rate, Connections: 16}}, options)
	if err != nil {
		b.Fatal(err)
	}
	<-load.Done()
	b.ReportMetric(float64(cpuTime(b)-before)/float64(b.N), "cpu-ns/op")
	if ok != b.N {
		b.Fatalf("%d of %d were OK", ok, b.N)
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
