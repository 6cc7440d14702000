// Package postgres connects to PostgreSQL 14 and later, quotes for it, and reads its catalog.
package postgres

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

const (
	connectTimeout = 10 * time.Second
	oldestVersion  = 14
	readBuffer     = 256 << 10
)

// Server is a database at one or more addresses. It is safe for concurrent use.
type Server struct {
	// FollowsPrimary is set for several hosts, of which only one that accepts writes is used.
	FollowsPrimary bool

	config *pgconn.Config
	// attempts holds, for each address, the ways to reach it: with TLS, without, or both.
	attempts map[string][]*pgconn.FallbackConfig
	chooser  connection.ServerChooser
	auth     connection.Authenticator
	address  string
}

// Parse reads a URL as libpq does, with its environment variables and defaults. Of several hosts,
// connections take the one that accepts writes. A password that is not empty replaces the URL's.
func Parse(url, passwordOverride string) (*Server, error) {
	// A password with a bare "/", "?" or "@" would be read as part of another field, and shown.
	_, rest, isURL := strings.Cut(url, "://")
	path, _, _ := strings.Cut(rest, "?")
	authority, database, _ := strings.Cut(path, "/")
	if !isURL || strings.Count(authority, "@") > 1 || strings.Contains(database, "@") ||
		strings.Contains(rest, "@") && !strings.Contains(path, "@") && !strings.Contains(path, "/") {
		return nil, invalidURL("it is malformed")
	}
	config, err := pgconn.ParseConfig(url)
	if err != nil {
		return nil, invalidURL(parseFailure(err))
	}
	config.Password = cmp.Or(passwordOverride, config.Password)
	config.Database = cmp.Or(config.Database, config.User)
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.RuntimeParams["datestyle"] = "ISO, MDY"

	s := &Server{config: config, attempts: map[string][]*pgconn.FallbackConfig{}}
	var addresses []string
	first := &pgconn.FallbackConfig{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}
	for _, attempt := range append([]*pgconn.FallbackConfig{first}, config.Fallbacks...) {
		_, address := pgconn.NetworkAddress(attempt.Host, attempt.Port)
		if s.attempts[address] == nil {
			addresses = append(addresses, address)
		}
		s.attempts[address] = append(s.attempts[address], attempt)
	}
	s.FollowsPrimary = len(addresses) > 1 && (config.ValidateConnect == nil || strings.Contains(rest, "target_session_attrs=read-write"))
	if s.FollowsPrimary {
		config.ValidateConnect = acceptsWrites
	}
	s.chooser = connection.NewRotation(addresses...)
	s.auth = connection.Credentials{User: config.User, Password: config.Password}
	s.address = fmt.Sprintf("postgres://%s@%s/%s", config.User, strings.Join(addresses, ","), config.Database)
	return s, nil
}

func acceptsWrites(ctx context.Context, conn *pgconn.PgConn) error {
	results, err := conn.Exec(ctx, "SHOW transaction_read_only").ReadAll()
	if err == nil && string(results[0].Rows[0][0]) == "on" {
		return dialect.ErrNotPrimary
	}
	return err
}

// Address names the database, with no secret in it.
func (s *Server) Address() string { return s.address }

// Database is the name of the database on the server.
func (s *Server) Database() string { return s.config.Database }

// ConnectRaw opens a connection for what lib/pq cannot do. Its application name is the label, of
// at most 54 bytes, a space and eight random characters. The caller applies Settings.
func (s *Server) ConnectRaw(ctx context.Context, label string, replication bool) (*pgconn.PgConn, error) {
	return s.dial(ctx, label, func(config *pgconn.Config) {
		if replication {
			config.RuntimeParams["replication"] = "database"
		}
		dial := config.DialFunc
		config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
			socket, err := dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return &bufferedSocket{socket, bufio.NewReaderSize(socket, readBuffer)}, nil
		}
	})
}

// bufferedSocket lies beneath TLS, which would otherwise hand over one small record at a time.
type bufferedSocket struct {
	net.Conn
	buffer *bufio.Reader
}

func (s *bufferedSocket) Read(p []byte) (int, error) { return s.buffer.Read(p) }

// WrapReads puts a reader between the buffer and the socket of an idle connection from ConnectRaw.
// So it is called only when all that has arrived has been consumed.
func WrapReads(conn net.Conn, wrap func(socket io.Reader) io.Reader) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	socket := conn.(*bufferedSocket)
	socket.buffer.Reset(wrap(socket.Conn))
}

func (s *Server) dial(ctx context.Context, label string, adjust func(*pgconn.Config)) (*pgconn.PgConn, error) {
	name := label + " " + strings.ToLower(rand.Text()[:8])
	return connection.Dial(ctx, s.chooser, s.auth, func(address string, as connection.Credentials) (*pgconn.PgConn, error) {
		plain := s.config.Copy()
		first := s.attempts[address][0]
		plain.Host, plain.Port, plain.TLSConfig = first.Host, first.Port, first.TLSConfig
		plain.Fallbacks = s.attempts[address][1:]
		plain.User, plain.Password = as.User, as.Password

		config := plain.Copy()
		plain.ValidateConnect = nil // a probe asks this server, whatever it has become
		config.RuntimeParams["application_name"] = name
		waiting := new(attention)
		waiting.Add(1) // a handshake bypasses the frontend
		defer waiting.Add(-1)
		config.BuildFrontend = waiting.frontend
		config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
			socket, err := plain.DialFunc(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return dialect.Guard(socket, func(ctx context.Context) bool { return waiting.Load() == 0 || isWorking(ctx, plain, name) }), nil
		}
		adjust(config)
		conn, err := pgconn.ConnectConfig(ctx, config)
		if err != nil {
			return nil, explain(err, address, config)
		}
		conn.CustomData()[attentionKey] = waiting
		if version := Version(conn); version < oldestVersion {
			err := fmt.Errorf("%s runs PostgreSQL %d: upgrade it to %d or later", address, version, oldestVersion)
			return nil, connection.Rejected(errors.Join(err, conn.Close(ctx)))
		}
		return conn, nil
	})
}

// isWorking reports whether the backend with the given application name is busy with anything but
// waiting for its client.
func isWorking(ctx context.Context, config *pgconn.Config, name string) bool {
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return Code(err) == tooManyConnections
	}
	defer func() { _ = conn.Close(ctx) }()
	results, err := conn.Exec(ctx, `SELECT 1 FROM pg_catalog.pg_stat_activity
		WHERE wait_event_type IS DISTINCT FROM 'Client' AND application_name = `+Quoter.Literal(name)).ReadAll()
	return err == nil && len(results[0].Rows) > 0
}

// Version returns the major version of a connection's server.
func Version(conn *pgconn.PgConn) (major int) {
	_, _ = fmt.Sscanf(conn.ParameterStatus("server_version"), "%d", &major) // zero is refused as too old
	return major
}
