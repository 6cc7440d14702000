package lifecycle_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// certify writes a self-signed certificate for this machine, and its key.
func (s *site) certify() (certFile, keyFile string) {
	public, private, keyErr := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, certErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, encodeErr := x509.MarshalPKCS8PrivateKey(private)
	testdb.Must(s, errors.Join(keyErr, certErr, encodeErr))
	armor := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return s.put("cert.pem", armor("CERTIFICATE", certificate)), s.put("key.pem", armor("PRIVATE KEY", key))
}

func TestCommandsReachANodeOverTLS(t *testing.T) {
	s := newSite(t, testdb.SQLite)
	cert, key := s.certify()
	s.before = fmt.Sprintf("  http_cert: %s\n  http_key: %s\n  http_token: sesame\n", cert, key)
	s.run(s.jsonl("log", ""))
	s.command("wait --token sesame --ca "+cert).Expect(t, 0)
	s.command("members --json --token sesame --ca "+cert).Expect(t, 0, `"http":"https://127.0.0.1:`)
	s.command("status --ca "+cert).Expect(t, 1, "token is missing or wrong")
	s.command("wait --token sesame").Expect(t, 1, "not trusted", "--ca")
	s.command("status --ca "+key).Expect(t, 2, "no certificate")
	s.home.Command(t, "status", "--addr", strings.TrimPrefix(s.process.Addr(t), "https://")).Expect(t, 1, "speaks TLS")
}
