package traffic

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
	vegeta "github.com/tsenart/vegeta/v12/lib"
)

const (
	// encodingSlack covers what a coding adds to text that does not shrink, and a zstd block, which is decoded whole.
	encodingSlack = 256 << 10
	// largestWindow is the most that a zstd response may ask its client to remember.
	largestWindow = 8 << 20
	// mostCodings bounds the decoders that one response can ask for.
	mostCodings = 3
)

// decoders holds the content codings that browsers ask for. Any other is left as it is, as browsers do.
var decoders = map[string]func(io.Reader) (io.Reader, error){
	"gzip":    func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
	"x-gzip":  func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
	"deflate": func(r io.Reader) (io.Reader, error) { return zlib.NewReader(r) },
	"br":      func(r io.Reader) (io.Reader, error) { return brotli.NewReader(r), nil },
	"zstd": func(r io.Reader) (io.Reader, error) {
		// A decoder with no concurrency starts no goroutine, so it need not be closed.
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(largestWindow))
	},
}

// readBody reads a body to its end, and keeps as much as gives the first needed bytes once it is decoded.
func (r *response) readBody(body io.Reader, kept *bytes.Buffer, needed int64) error {
	if r.header["Content-Encoding"] != nil {
		needed += encodingSlack
	}
	kept.Reset()
	n, err := kept.ReadFrom(io.LimitReader(body, needed))
	r.body, r.partial = kept.Bytes(), err != nil || n == needed
	if err == nil && n == needed {
		_, err = io.Copy(io.Discard, body)
	}
	return err
}

// decodedBody returns the first needed bytes of a body as a client reads them.
// If the body is not what its header says, it is returned as it came, with the reason.
func decodedBody(result *vegeta.Result, partial bool, needed int64) ([]byte, error) {
	raw := result.Body[:min(int64(len(result.Body)), needed)]
	codings := codingsOf(result.Headers)
	if len(codings) == 0 || len(raw) == 0 {
		return raw, nil
	}
	decoded, err := decode(result.Body, codings, needed)
	if err != nil && (!partial || !errors.Is(err, io.ErrUnexpectedEOF)) {
		return raw, fmt.Errorf("the body is not valid %s: %w", strings.Join(codings, ", "), err)
	}
	return decoded, nil
}

// codingsOf lists the known codings in the order in which the server applied them.
func codingsOf(header http.Header) (codings []string) {
	for _, value := range header["Content-Encoding"] {
		for name := range strings.SplitSeq(value, ",") {
			name = strings.ToLower(strings.TrimSpace(name))
			if decoders[name] != nil {
				codings = append(codings, name)
			}
		}
	}
	return codings
}

// decode bounds every layer, since an inner one may read without end and yield nothing.
func decode(body []byte, codings []string, needed int64) ([]byte, error) {
	if len(codings) > mostCodings {
		return nil, fmt.Errorf("it has more than %d codings", mostCodings)
	}
	var reader io.Reader = bytes.NewReader(body)
	for _, coding := range slices.Backward(codings) {
		var err error
		reader, err = decoders[coding](io.LimitReader(reader, needed+encodingSlack))
		if err != nil {
			return nil, err
		}
	}
	return io.ReadAll(io.LimitReader(reader, needed))
}
