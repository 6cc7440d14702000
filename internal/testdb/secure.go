package testdb

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Authority signs servers' certificates.
type Authority struct {
	// File is the path of its own certificate.
	File string

	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// NewAuthority returns one that nothing trusts yet.
func NewAuthority(t testing.TB) *Authority {
	t.Helper()
	a := &Authority{File: filepath.Join(t.TempDir(), "ca.pem"), certificate: &x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}}
	var err error
	a.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	Must(t, a.sign(a.certificate, a.key, a.File))
	return a
}

func (a *Authority) sign(certificate *x509.Certificate, key *ecdsa.PrivateKey, path string) error {
	certificate.NotBefore, certificate.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	signed, err := x509.CreateCertificate(rand.Reader, certificate, a.certificate, key.Public(), a.key)
	return errors.Join(err, writePEM(path, "CERTIFICATE", signed))
}

func writePEM(path, kind string, data []byte) error {
	return os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: data}), 0o600)
}

// Issue writes cert.pem, a certificate for 127.0.0.1 and no name, and its key.pem into a folder.
func (a *Authority) Issue(dir string) (certFile, keyFile string, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return "", "", err
	}
	encoded, err := x509.MarshalPKCS8PrivateKey(key)
	certFile, keyFile = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	certificate := &x509.Certificate{Subject: pkix.Name{CommonName: "test server"}, IPAddresses: []net.IP{net.ParseIP(loopback)}}
	return certFile, keyFile, errors.Join(err, a.sign(certificate, key, certFile), writePEM(keyFile, "PRIVATE KEY", encoded))
}

// secureAccess lets only the superuser in without TLS.
const secureAccess = "host all " + User + " all scram-sha-256\nhostssl all all all scram-sha-256\n"

// StartSecure is Start for a server with TLS, whose certificate the authority issues.
func StartSecure(t testing.TB, engine Engine, authority *Authority) *Server {
	t.Helper()
	return start(t, engine, Options{}, func(s *Instance, daemon string) error {
		certFile, keyFile, err := authority.Issue(s.dir)
		accessFile := filepath.Join(s.dir, "hba.conf")
		if s.Options.Settings = map[string]string{"ssl-cert": certFile, "ssl-key": keyFile}; engine.IsPostgres() {
			s.Options.Settings = map[string]string{"ssl": "on", "ssl_cert_file": certFile, "ssl_key_file": keyFile, "hba_file": accessFile}
		}
		return errors.Join(err, s.fillDataDir(daemon), os.WriteFile(accessFile, []byte(secureAccess), 0o600))
	})
}
