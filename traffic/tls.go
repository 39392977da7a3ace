package traffic

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

// TLS is a client's settings with its files read, so that they can be sent to an agent.
type TLS struct {
	ServerName string
	Insecure   bool
	// These are PEM. With no Authorities, those of the machine that sends the request are trusted.
	Authorities, Certificate, Key []byte
}

// Config returns the default settings for a nil TLS.
func (t *TLS) Config() (*tls.Config, error) {
	if t == nil {
		return &tls.Config{}, nil
	}
	config := &tls.Config{ServerName: t.ServerName, InsecureSkipVerify: t.Insecure}
	if t.Authorities != nil {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(t.Authorities) {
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
