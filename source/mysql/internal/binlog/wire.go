package binlog

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
)

const (
	// Heartbeat is how often a server with nothing to send must show that it is there.
	Heartbeat = 100 * time.Millisecond
	// A server may be silent for longer while it searches a file for the place to start.
	searchTimeout = 30 * time.Second
	readTimeout   = 6 * time.Second

	bufferSize = 512 << 10
)

// socket bounds each read, and announces it.
type socket struct {
	net.Conn
	timeout    time.Duration
	beforeRead func() error
}

func (s *socket) Read(p []byte) (int, error) {
	if s.beforeRead != nil {
		if err := s.beforeRead(); err != nil {
			return 0, err
		}
	}
	if err := s.SetReadDeadline(time.Now().Add(s.timeout)); err != nil {
		return 0, err
	}
	n, err := s.Conn.Read(p)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = fmt.Errorf("the server has sent neither log nor heartbeat for %s", s.timeout)
	case errors.Is(err, io.EOF):
		err = errors.New("the server closed the replication connection")
	}
	return n, err
}

// message reads one of the server's messages, which may span many packets, without holding it.
type message struct {
	in   *bufio.Reader
	left int  // in this packet
	more bool // another packet follows
}

// next starts the next event. It returns io.EOF at the end of a log that is not followed.
func (m *message) next() error {
	if m.more || m.left > 0 {
		if _, err := io.Copy(io.Discard, m); err != nil {
			return err
		}
	}
	if err := m.packet(); err != nil {
		return err
	}
	status, err := m.in.ReadByte()
	m.left--
	switch {
	case err != nil || status == mysql.OK_HEADER:
		return err
	case status == mysql.EOF_HEADER:
		return io.EOF
	}
	const codeAndState = 8
	text, err := io.ReadAll(m)
	if err != nil {
		return err
	}
	if status != mysql.ERR_HEADER || len(text) < codeAndState {
		return fmt.Errorf("the server sent a message of the unknown kind %d", status)
	}
	return &mysql.MyError{Code: binary.LittleEndian.Uint16(text), State: string(text[3:codeAndState]), Message: string(text[codeAndState:])}
}

func (m *message) packet() error {
	header, err := m.in.Peek(4)
	if err != nil {
		return err
	}
	m.left = int(littleEndian(header[:3]))
	m.more = m.left == mysql.MaxPayloadLen
	_, err = m.in.Discard(4)
	return err
}

func (m *message) Read(p []byte) (int, error) {
	for m.left <= 0 {
		if !m.more {
			return 0, io.EOF
		}
		if err := m.packet(); err != nil {
			return 0, err
		}
	}
	n, err := m.in.Read(p[:min(len(p), m.left)])
	m.left -= n
	return n, err
}

func littleEndian(b []byte) (n uint64) {
	for i, c := range b {
		n |= uint64(c) << (8 * i)
	}
	return n
}

func bigEndian(b []byte) (n uint64) {
	for _, c := range b {
		n = n<<8 | uint64(c)
	}
	return n
}
