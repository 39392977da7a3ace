package load

import (
	"os"

	"github.com/midflight-dev/midflight/traffic"
)

// withAuthorities gives a client that names none those that this machine trusts, since an agent's image has none.
// crypto/x509 does not export its pool, so this reads the bundle of Debian, of Fedora, or of Alpine and macOS.
func withAuthorities(settings *traffic.TLS) *traffic.TLS {
	if settings == nil || settings.Insecure || settings.Authorities != nil {
		return settings
	}
	for _, path := range []string{
		os.Getenv("SSL_CERT_FILE"),
		"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem",
	} {
		if bundle, err := os.ReadFile(path); err == nil {
			trusting := *settings
			trusting.Authorities = bundle
			return &trusting
		}
	}
	return settings
}
