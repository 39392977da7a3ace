package traffic

import (
	"fmt"
	"math"
	"net/http"
)

// The limits on a stream.
const (
	HighestRate     = 100_000 // a second
	MostConnections = 10_000
	lowestRate      = 1e-6
	// inFlightCeiling bounds the sockets and goroutines that a hanging target can tie up in one stream.
	inFlightCeiling = 16384
)

// The limits on a load's requests, which are rendered beforehand and copied to each agent.
const (
	// LargestRequests is how many bytes they may hold between them. A body counts each time that it is named.
	LargestRequests = 64 << 20
	mostTargets     = 100_000
	// fieldOverhead is about what a header field takes in memory beyond its text.
	fieldOverhead = 64
)

// validateLimits checks what bounds the sockets and the memory of a stream.
func (s Stream) validateLimits() error {
	for _, rate := range []float64{s.Rate, s.pace().At(0)} {
		if math.IsNaN(rate) || rate < lowestRate || rate > HighestRate {
			return fmt.Errorf("rate is %v; the limit is from %f to %d a second", rate, lowestRate, HighestRate)
		}
	}
	fastest := s.pace().Fastest()
	held := fastest * s.Hold.Seconds()
	switch {
	case s.Ramp.Over < 0:
		return fmt.Errorf("the ramp lasts %v; it must not be negative", s.Ramp.Over)
	case s.Connections < 0 || s.Connections > MostConnections:
		return fmt.Errorf("connections is %d; the limit is from 0 to %d", s.Connections, MostConnections)
	case s.Users < 0 || s.Users > MostConnections:
		return fmt.Errorf("users is %d; the limit is from 0 to %d", s.Users, MostConnections)
	case held > MostConnections:
		return fmt.Errorf("%v a second, each held for %s, is %.0f connections, over the limit of %d",
			fastest, s.Hold, held, MostConnections)
	case s.MaxInFlight < 0 || s.MaxInFlight > inFlightCeiling:
		return fmt.Errorf("the in-flight cap is %d; it must be from 0 to %d", s.MaxInFlight, inFlightCeiling)
	}
	return new(Footprint).Add(s)
}

// Footprint adds up the requests of a load, so that one that is too large is refused before the rest of it is read.
// The zero value is empty.
type Footprint struct {
	bytes, targets int
}

// Add counts a stream's requests, and names the limit that the load is then over, if any.
func (f *Footprint) Add(s Stream) error {
	shared := len(s.URL) + headerSize(s.Header)
	variants := s.Requests()
	if len(variants) == 0 {
		return f.addBytes(shared + len(s.Body))
	}
	for _, variant := range variants {
		size := shared + len(variant.Method) + len(variant.URI) + headerSize(variant.Header) + len(variant.Body)
		if err := f.addTarget(size); err != nil {
			return err
		}
	}
	return nil
}

func (f *Footprint) addTarget(size int) error {
	f.targets++
	if f.targets > mostTargets {
		return fmt.Errorf("the load is over the limit of %d targets", mostTargets)
	}
	return f.addBytes(size)
}

func (f *Footprint) addBytes(size int) error {
	f.bytes += size
	if f.bytes > LargestRequests {
		return fmt.Errorf("the load's requests are over the limit of %d MiB, with each body and header counted "+
			"for every target that has it", LargestRequests>>20)
	}
	return nil
}

func headerSize(header http.Header) (size int) {
	for name, values := range header {
		if len(values) == 0 {
			size += fieldSize(name, "")
		}
		for _, value := range values {
			size += fieldSize(name, value)
		}
	}
	return size
}

func fieldSize(name, value string) int { return len(name) + len(value) + fieldOverhead }
