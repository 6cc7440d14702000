// Package link connects members over HTTP and TLS, on the port after the one for gossip. Both
// ends prove that they have the cluster's key before any request is read.
package link

import (
	"context"
	"crypto/tls"
	"fmt"
	"log"
	"log/slog"
	"math"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/internal/logging"
)

const (
	// maxMessage is the most bytes in the body of a request, or in the answer to a call.
	maxMessage = 16 << 20

	maxHeader = 16 << 10
	// connectTimeout bounds each of dialling, the handshake and a request's header.
	connectTimeout = 2 * time.Second
	idleTimeout    = time.Minute

	// KeyHint is the remedy for members whose keys differ.
	KeyHint = "give every member the same cluster.key, or list the other in cluster.other_keys"
)

// Beside returns the address of the link that belongs to a gossip address.
func Beside(gossip string) (string, error) {
	host, text, _ := net.SplitHostPort(gossip) // a failure leaves no port
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 || port == math.MaxUint16 {
		return "", fmt.Errorf("%q is not a member's address: write host:port, with a port from 1 to 65534, since the next one is used too", gossip)
	}
	return net.JoinHostPort(host, strconv.FormatUint(port+1, 10)), nil
}

// Server answers other members. Routes may be added while it runs.
type Server struct {
	*http.ServeMux
	server  *http.Server
	address string
	cancel  func()
	done    chan struct{}
}

// Listen serves on the address until Close.
func Listen(address string, keys *crypto.Keyring, logger *slog.Logger) (*Server, error) {
	listener, err := tls.Listen("tcp", address, keys.TLS())
	if err != nil {
		return nil, fmt.Errorf("cannot listen for members: %w: choose a cluster.bind whose port and the next are both free", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	warnings := logging.Sparse(logger)
	s := &Server{ServeMux: http.NewServeMux(), address: listener.Addr().String(), cancel: cancel, done: make(chan struct{})}
	s.server = &http.Server{
		Handler:           http.MaxBytesHandler(s.ServeMux, maxMessage),
		ReadHeaderTimeout: connectTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeader,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ErrorLog:    log.New(logging.Lines(func(line string) { report(warnings, line) }), "", 0),
	}
	go func() {
		defer close(s.done)
		if err := s.server.Serve(listener); ctx.Err() == nil {
			warnings.Error("members can no longer reach this node: restart it", "error", err)
		}
	}()
	return s, nil
}

// report puts a line of the HTTP server's log in the user's terms.
func report(log *slog.Logger, line string) {
	switch {
	case isKeyMismatch(line):
		log.Warn("refused a node that has another key: "+KeyHint, "detail", line)
	case !strings.Contains(line, "TLS handshake error"):
		log.Warn("a member's request failed", "detail", line)
	case strings.Contains(line, "tls:") || strings.Contains(line, "HTTP request"):
		log.Warn("ignored a connection to the members' port that is not from sqlsync: check what else uses the port after cluster.bind", "detail", line)
	default:
		log.Debug("a connection ended during its handshake", "detail", line)
	}
}

// isKeyMismatch recognises the refusal of a key by either end. TLS has no type for an alert.
func isKeyMismatch(failure string) bool {
	return strings.Contains(failure, crypto.ErrUnknownKey.Error()) || strings.Contains(failure, "tls: bad certificate")
}

// Address is where the server listens.
func (s *Server) Address() string { return s.address }

// Close ends all requests and streams. Calling it again is harmless.
func (s *Server) Close() error {
	s.cancel()
	err := s.server.Close()
	<-s.done
	return err
}
