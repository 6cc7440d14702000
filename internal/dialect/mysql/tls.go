package mysql

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
)

// The values of ssl-mode, which mean what they do to the mysql client.
const (
	sslDisabled       = "disabled"
	sslPreferred      = "preferred"
	sslRequired       = "required"
	sslVerifyCA       = "verify_ca"
	sslVerifyIdentity = "verify_identity"
)

// encryption is a URL's TLS options.
type encryption struct{ mode, caFile, certFile, keyFile string }

func parseEncryption(options url.Values) (e encryption, err error) {
	for name := range options {
		switch value := options.Get(name); name {
		case "ssl-mode":
			e.mode = strings.ReplaceAll(strings.ToLower(value), "-", "_")
		case "ssl-ca":
			e.caFile = value
		case "ssl-cert":
			e.certFile = value
		case "ssl-key":
			e.keyFile = value
		default:
			return e, fmt.Errorf("invalid MySQL URL: unknown option %q; the options are ssl-mode, ssl-ca, ssl-cert and ssl-key", name)
		}
	}
	switch e.mode {
	case "":
		if e.mode = sslPreferred; e.caFile != "" {
			e.mode = sslVerifyCA
		}
	case sslDisabled, sslPreferred, sslRequired:
		if e.caFile != "" {
			return e, fmt.Errorf("invalid MySQL URL: ssl-mode=%s would ignore ssl-ca; use verify_ca or verify_identity", e.mode)
		}
	case sslVerifyCA, sslVerifyIdentity:
	default:
		return e, errors.New("invalid MySQL URL: ssl-mode must be disabled, preferred, required, verify_ca or verify_identity")
	}
	if (e.certFile == "") != (e.keyFile == "") {
		return e, errors.New("invalid MySQL URL: give both ssl-cert and ssl-key, or neither")
	}
	return e, nil
}

// config reads the files anew each time, so that renewed certificates are picked up.
func (e encryption) config(host string) (*tls.Config, error) {
	if e.mode == sslDisabled {
		return nil, nil
	}
	config := &tls.Config{ServerName: host, InsecureSkipVerify: e.mode != sslVerifyIdentity}
	if e.caFile != "" {
		pem, err := os.ReadFile(e.caFile)
		if err != nil {
			return nil, fmt.Errorf("read ssl-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ssl-ca %q holds no certificate; give a PEM file", e.caFile)
		}
	}
	if e.certFile != "" {
		certificate, err := tls.LoadX509KeyPair(e.certFile, e.keyFile)
		if err != nil {
			return nil, fmt.Errorf("read ssl-cert and ssl-key: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	if e.mode == sslVerifyCA {
		config.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state.PeerCertificates, config.RootCAs) }
	}
	return config, nil
}

// verifyChain checks who signed the server's certificate, but not which host it is for.
func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}
