package agent

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/midflight-dev/midflight/traffic"
)

// Stream is one that can be sent to an agent.
type Stream struct {
	traffic.Stream
	// TLS stands in for the embedded one, which cannot be encoded.
	TLS *TLS
}

// TLS is a client's settings, with its files read.
type TLS struct {
	ServerName string
	Insecure   bool
	// These are PEM. With no Authorities, those of the machine that sends the request are trusted.
	Authorities, Certificate, Key []byte
}

// Config returns nil for a nil TLS.
func (t *TLS) Config() (*tls.Config, error) {
	if t == nil {
		return nil, nil
	}
	config := &tls.Config{ServerName: t.ServerName, InsecureSkipVerify: t.Insecure}
	if t.Authorities != nil {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(t.Authorities) {
			return nil, errors.New("the CA file holds no PEM certificate")
		}
	}
	if t.Certificate != nil {
		certificate, err := tls.X509KeyPair(t.Certificate, t.Key)
		if err != nil {
			return nil, fmt.Errorf("reading the client certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}

// Open returns the stream ready to send, or what is wrong with it.
func (s Stream) Open() (stream traffic.Stream, err error) {
	stream = s.Stream
	if stream.TLS, err = s.TLS.Config(); err != nil {
		return stream, err
	}
	return stream, stream.Validate()
}
