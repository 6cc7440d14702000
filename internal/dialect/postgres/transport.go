package postgres

import (
	"crypto/tls"
	"net"

	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// Transport describes one of the server's connections.
func (s *Server) Transport(c *Conn) (t dialect.Transport) {
	if address, is := c.socket.RemoteAddr().(*net.TCPAddr); is {
		t.Host = address.IP.String()
	}
	if secure, is := c.socket.(*tls.Conn); is {
		settings := s.config.TLSConfig
		t.Encrypted, t.Expires = true, secure.ConnectionState().PeerCertificates[0].NotAfter
		t.Verified = settings != nil && (!settings.InsecureSkipVerify || settings.VerifyPeerCertificate != nil)
	}
	return t
}
