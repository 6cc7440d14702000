package link

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"slices"
	"time"
)

const (
	// Silence is how long a read or a write of a stream may make no progress. Whoever has nothing
	// to say must send a heartbeat well within it.
	Silence = 2 * time.Second
	// chunkSize is written under one deadline, so that a long write may take its time.
	chunkSize = 64 << 10
)

// stream is a connection that fails once it is silent, or its context has ended.
type stream struct {
	conn   *tls.Conn
	reader io.Reader // may hold what followed the HTTP header
	stop   func() bool
}

func newStream(ctx context.Context, conn *tls.Conn, reader io.Reader) *stream {
	// Closing the TLS layer would wait to say goodbye to a peer that may be frozen.
	return &stream{conn, reader, context.AfterFunc(ctx, func() { _ = conn.NetConn().Close() })}
}

func (s *stream) Read(p []byte) (int, error) {
	if err := s.conn.SetReadDeadline(time.Now().Add(Silence)); err != nil {
		return 0, err
	}
	return s.reader.Read(p)
}

func (s *stream) Write(p []byte) (written int, err error) {
	for chunk := range slices.Chunk(p, chunkSize) {
		if err := s.conn.SetWriteDeadline(time.Now().Add(Silence)); err != nil {
			return written, err
		}
		n, err := s.conn.Write(chunk)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

func (s *stream) Close() error {
	s.stop()
	return s.conn.NetConn().Close()
}

// Stream opens a duplex stream to a handler that calls Accept. It lasts until ctx ends at most.
func (c *Client) Stream(ctx context.Context, address, path string) (io.ReadWriteCloser, error) {
	request, err := http.NewRequest(http.MethodGet, "https://"+address+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"sqlsync"}}
	conn, err := c.dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, unreachable(address, err)
	}
	reader := bufio.NewReader(conn)
	s := newStream(ctx, conn.(*tls.Conn), reader)
	_ = conn.SetReadDeadline(time.Now().Add(connectTimeout)) // fails only if the read does too
	_ = request.Write(s)                                     // likewise, and the read tells of a refused key
	response, err := http.ReadResponse(reader, request)
	if err != nil {
		_ = s.Close()
		return nil, unreachable(address, err)
	}
	defer func() { _ = response.Body.Close() }() // an upgrade has an empty one
	if response.StatusCode != http.StatusSwitchingProtocols {
		defer func() { _ = s.Close() }()
		return nil, remoteError(response)
	}
	return s, nil
}

// Accept turns a Server's request into the other end of Client.Stream. It lasts until the
// handler returns or the server closes.
func Accept(w http.ResponseWriter, r *http.Request) (io.ReadWriteCloser, error) {
	conn, buffer, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	s := newStream(r.Context(), conn.(*tls.Conn), io.MultiReader(io.LimitReader(buffer, int64(buffer.Reader.Buffered())), conn))
	_, err = io.WriteString(s, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: sqlsync\r\n\r\n")
	return s, err
}
