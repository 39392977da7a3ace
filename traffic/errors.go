package traffic

import (
	"errors"
	"io"
	"net"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/midflight-dev/midflight/results"
)

const (
	maxDetail       = 200
	abandonedDetail = "the load was stopped before the request ended"
)

var (
	errAbandoned = errors.New(abandonedDetail)

	// exhaustion is this machine running out of something, which says nothing of the target.
	exhaustion = []syscall.Errno{
		syscall.EMFILE, syscall.ENFILE, syscall.EADDRNOTAVAIL, syscall.EADDRINUSE,
		syscall.ENOBUFS, syscall.ENOMEM, syscall.ENOSPC, syscall.EAGAIN,
	}
	resets = []syscall.Errno{syscall.ECONNRESET, syscall.EPIPE, syscall.ECONNABORTED, syscall.ENETRESET}

	// endpoints matches "ip:port" and "ip:port->ip:port" in errors that hold them only as text.
	endpoints = regexp.MustCompile(`( |->)(\d+(\.\d+){3}|\[[^\]\s]+\]):\d+`)
)

func isReset(err error) bool {
	errno, ok := errors.AsType[syscall.Errno](err)
	return ok && slices.Contains(resets, errno)
}

func isTimeout(err error) bool {
	network, ok := errors.AsType[net.Error](err)
	return ok && network.Timeout()
}

func isEOF(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }

// classifyError classes a request that got no complete response. query is that of its URL.
func classifyError(err error, stage results.Stage, query string) (results.Class, results.Failure) {
	kind, text := describeError(err, stage)
	if stage == results.Reading && (kind == results.EOF || kind == results.Reset) {
		kind = results.Truncated
	}
	failure := results.Failure{Kind: kind, Stage: stage, Detail: detail(text, query)}
	if kind == results.NoResources || kind == results.Abandoned {
		return results.Unsent, failure
	}
	return results.Transport, failure
}

// describeError names an error's kind, and words it so that equal errors read the same.
func describeError(err error, stage results.Stage) (results.Kind, string) {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		// The resolver keeps only the text of a system error.
		for _, errno := range []syscall.Errno{syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS} {
			if strings.HasSuffix(lookup.Err, errno.Error()) {
				return results.NoResources, errno.Error()
			}
		}
		return results.DNS, endpoints.ReplaceAllString(lookup.Err, "")
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return kindOfErrno(errno), errno.Error()
	}
	if silence, ok := errors.AsType[silenceError](err); ok {
		return results.Timeout, silence.Error()
	}
	if isTimeout(err) {
		return results.Timeout, "timed out"
	}
	text := endpoints.ReplaceAllString(err.Error(), "")
	switch {
	case errors.Is(err, errAbandoned):
		return results.Abandoned, text
	case errors.Is(err, errMalformed):
		return results.Malformed, text
	case isEOF(err):
		return results.EOF, "connection closed by peer"
	case stage == results.Dialing:
		return results.Unreachable, text
	}
	// A socket fails only in the ways above, so what is left comes from the layer over it.
	return results.TLS, text
}

func kindOfErrno(errno syscall.Errno) results.Kind {
	switch {
	case slices.Contains(exhaustion, errno):
		return results.NoResources
	case slices.Contains(resets, errno):
		return results.Reset
	case errno == syscall.ECONNREFUSED:
		return results.Refused
	case errno == syscall.ETIMEDOUT:
		return results.Timeout
	}
	return results.Unreachable
}

func markUnsent(sample *results.Sample, kind results.Kind, detail string) {
	sample.Class, sample.Failure = results.Unsent, results.Failure{Kind: kind, Detail: clip(detail)}
}

// detailSpan is enough text to fill a detail, and to hold the whole of a query that starts within it.
func detailSpan(query string) int { return maxDetail + utf8.UTFMax + len(query) }

// detail makes an error or a body fit to be stored. A request's query may hold a credential, and servers echo it.
func detail(text, query string) string {
	if query != "" {
		// The mask is as long as the query, or else the cut-off start of a later echo could move into view.
		text = strings.ReplaceAll(text, "?"+query, "?"+strings.Repeat("*", len(query)))
	}
	return clip(text)
}

// clip returns at most maxDetail bytes of valid UTF-8, which share no memory with text.
func clip(text string) string {
	var clipped strings.Builder
	clipped.Grow(min(len(text), maxDetail))
	for _, r := range text {
		if clipped.Len()+utf8.RuneLen(r) > maxDetail {
			break
		}
		clipped.WriteRune(r)
	}
	return clipped.String()
}
