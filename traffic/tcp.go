package traffic

import (
	"errors"
	"time"

	"github.com/midflight-dev/midflight/results"
)

// exchangeTCP sends the request's body as it is, and reads until what has come is what the stream expects.
func (c *connection) exchangeTCP(a *attempt, expect Expect) (response, error) {
	a.buffers.request.Reset()
	return c.exchangeBytes(a, func(a *attempt) (response, error) { return c.readAnswer(a, expect) })
}

// readAnswer cannot tell a wrong answer from the start of a right one, since plain bytes have no end of their own.
// An answer is wrong once the server has closed, the time is up, or it is longer than what is kept.
func (c *connection) readAnswer(a *attempt, expect Expect) (answer response, _ error) {
	kept := &a.buffers.body
	kept.Reset()
	for !expect.matchesBody(kept.Bytes()) {
		if kept.Len() >= maxBodyKept {
			return answer, nil
		}
		kept.Grow(largestSmallBody)
		space := kept.AvailableBuffer()
		n, err := c.reader.Read(space[:cap(space)])
		if n > 0 {
			kept.Write(space[:n])
			answer.body, answer.ended, a.stage = kept.Bytes(), time.Now(), results.Reading
			continue
		}
		if kept.Len() > 0 && (isEOF(err) || isTimeout(err)) {
			return answer, nil
		}
		return response{}, err
	}
	answer.reusable = !a.request.Close && c.readErr == nil
	return answer, nil
}

func (s Stream) validateTCP() error {
	switch {
	case s.Hold > 0 || len(s.Variants) > 0 || len(s.Expect.Status)+len(s.Expect.Header) > 0:
		return errors.New("a TCP stream has only bytes to send and to expect")
	case len(s.Body) > 0 && s.Expect.matchesBody(nil):
		return errors.New("a TCP stream that sends must expect an answer, and not one that no bytes at all would match")
	case len(s.Body) == 0 && s.Connections > 0:
		return errors.New("a TCP stream that sends nothing must dial for each request")
	}
	return nil
}
