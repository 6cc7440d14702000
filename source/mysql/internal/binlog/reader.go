// Package binlog reads a server's binary log, and decodes its rows straight into event rows.
package binlog

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

// FirstOffset is where a file's first event starts.
const FirstOffset = 4

// ErrCorrupt marks an event that cannot be read, however often it is fetched.
var ErrCorrupt = errors.New("the binary log holds an event that cannot be read")

// Event is one event of the log. Its Body is valid until the next one is read.
type Event struct {
	Type    replication.EventType
	Flags   uint16
	Seconds uint32
	Server  uint32
	Body    []byte
	// Start and End are its offsets in the file, and Sum is its checksum. Events that were
	// compressed together share them. End is zero if the server made the event up.
	Start, End uint64
	Sum        uint32
}

// Request says where to start reading: after a set of GTIDs, or else at a file's offset.
type Request struct {
	File   string
	Offset uint64
	GTIDs  mysql.GTIDSet
	// ReplicaID makes the reader wait for more at the end of the log. An earlier reader
	// that has the same one is ended.
	ReplicaID uint32
}

// Reader reads events from a replication connection. It undoes MySQL's compression.
type Reader struct {
	// File is the file being read, and Created is when the server began it.
	File    string
	Created uint32

	socket      *socket
	message     message
	checksummed bool
	offset      uint64
	skipUntil   uint64
	header      [replication.EventHeaderSize]byte
	buffer      []byte
	event       Event
	payload     payload
}

// Open asks for the log over a fresh connection, and fails if the server refuses at once.
// Closing the connection ends the reader.
func Open(conn *client.Conn, request Request) (*Reader, error) {
	if request.ReplicaID != 0 {
		if err := endPredecessor(conn, request.ReplicaID); err != nil {
			return nil, err
		}
	}
	// A blocked consumer stalls the server's writes, which must not time out. The server is told
	// that checksums are understood, and to leave them off the event that names the first file.
	setup := fmt.Sprintf(`SET SESSION net_write_timeout = 31536000, @mariadb_slave_capability = 4,
		@master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE',
		@master_heartbeat_period = %[1]d, @source_heartbeat_period = %[1]d`, Heartbeat.Nanoseconds())
	if set, ok := request.GTIDs.(*mysql.MariadbGTIDSet); ok {
		setup += fmt.Sprintf(", @slave_gtid_strict_mode = 1, @slave_connect_state = '%s'", set)
	}
	if _, err := conn.Execute(setup); err != nil {
		return nil, err
	}
	r := &Reader{socket: &socket{Conn: conn.Conn.Conn, timeout: searchTimeout}}
	r.message.in = bufio.NewReaderSize(r.socket, bufferSize)
	if request.Offset > math.MaxUint32 { // more than the command can carry
		r.skipUntil, request.Offset = request.Offset, FirstOffset
	}
	conn.ResetSequence()
	if err := conn.WritePacket(request.command()); err != nil {
		return nil, err
	}
	for r.Created == 0 {
		if _, err := r.Next(); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (q Request) command() []byte {
	le := binary.LittleEndian
	packet, flags := make([]byte, 4), replication.BINLOG_DUMP_NEVER_STOP
	if q.ReplicaID == 0 {
		flags = replication.BINLOG_DUMP_NON_BLOCK
	}
	if set, ok := q.GTIDs.(*mysql.MysqlGTIDSet); ok {
		encoded := set.Encode()
		packet = le.AppendUint32(le.AppendUint16(append(packet, mysql.COM_BINLOG_DUMP_GTID), flags), q.ReplicaID)
		packet = le.AppendUint64(le.AppendUint32(packet, 0), FirstOffset)
		return append(le.AppendUint32(packet, uint32(len(encoded))), encoded...)
	}
	packet = le.AppendUint32(append(packet, mysql.COM_BINLOG_DUMP), uint32(max(q.Offset, FirstOffset)))
	return append(le.AppendUint32(le.AppendUint16(packet, flags), q.ReplicaID), q.File...)
}

// BeforeWaiting sets a function that is called whenever the reader turns to the network.
func (r *Reader) BeforeWaiting(call func() error) { r.socket.beforeRead = call }

// Next returns the next event, or io.EOF at the end of a log that is not followed.
func (r *Reader) Next() (*Event, error) {
	for {
		err := r.read()
		if err != nil {
			return nil, err
		}
		e := &r.event
		if e.Type == replication.FORMAT_DESCRIPTION_EVENT || e.End == 0 || e.End > r.skipUntil {
			return e, nil
		}
	}
}

func (r *Reader) read() error {
	if cap(r.buffer) > 16*bufferSize {
		r.buffer = nil
	}
	if r.payload.left > 0 {
		return r.readCompressed()
	}
	if err := r.message.next(); err != nil {
		return err
	}
	size, err := r.readHeader(&r.message)
	if err != nil {
		return err
	}
	e := &r.event
	r.place(size)
	if e.Type == replication.TRANSACTION_PAYLOAD_EVENT {
		return r.openPayload(size)
	}
	if err := r.readBody(&r.message, size); err != nil {
		return err
	}
	if e.Type == replication.FORMAT_DESCRIPTION_EVENT {
		return r.readFormat()
	}
	var trailer []byte
	if r.checksummed && size >= crc32.Size {
		e.Body, trailer = e.Body[:size-crc32.Size:size-crc32.Size], e.Body[size-crc32.Size:]
	}
	e.Sum = crc32.Update(crc32.ChecksumIEEE(r.header[:]), crc32.IEEETable, e.Body)
	if err := r.verify(trailer); err != nil {
		return err
	}
	switch e.Type {
	case replication.ROTATE_EVENT:
		if len(e.Body) < 8 {
			return ErrCorrupt
		}
		if r.File != "" {
			r.skipUntil = 0
		}
		r.File, r.offset = string(e.Body[8:]), littleEndian(e.Body[:8])
	case replication.HEARTBEAT_EVENT, replication.HEARTBEAT_LOG_EVENT_V2, replication.XID_EVENT:
		r.socket.timeout = readTimeout
	}
	return nil
}

// readHeader starts an event, and returns the size of its body.
func (r *Reader) readHeader(from io.Reader) (int, error) {
	if err := fill(from, r.header[:]); err != nil {
		return 0, err
	}
	e, h, le := &r.event, r.header[:], binary.LittleEndian
	e.Seconds, e.Type, e.Server, e.Flags = le.Uint32(h), replication.EventType(h[4]), le.Uint32(h[5:]), le.Uint16(h[17:])
	size := int(le.Uint32(h[9:])) - len(h)
	if size < 0 {
		return 0, ErrCorrupt
	}
	return size, nil
}

func (r *Reader) readBody(from io.Reader, size int) error {
	r.buffer = slices.Grow(r.buffer[:0], size)
	r.event.Body = r.buffer[:size:size]
	return fill(from, r.event.Body)
}

// fill is io.ReadFull for data that must be there.
func fill(from io.Reader, p []byte) error {
	_, err := io.ReadFull(from, p)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// place works out the event's offsets. Its header holds only the low 32 bits of its end.
func (r *Reader) place(bodySize int) {
	e, size := &r.event, uint64(bodySize+len(r.header))
	low := binary.LittleEndian.Uint32(r.header[13:])
	heartbeat := e.Type == replication.HEARTBEAT_EVENT || e.Type == replication.HEARTBEAT_LOG_EVENT_V2
	least := r.offset + size
	if heartbeat || e.Flags&replication.LOG_EVENT_ARTIFICIAL_F != 0 || low == 0 && uint32(least) != 0 {
		e.Start, e.End = 0, 0
		return
	}
	if e.Type == replication.FORMAT_DESCRIPTION_EVENT {
		least = FirstOffset + size
	}
	e.End = least + uint64(low-uint32(least))
	e.Start, r.offset = e.End-size, max(r.offset, e.End)
}

func (r *Reader) readFormat() error {
	var format replication.FormatDescriptionEvent
	if err := guard(func() error { return format.Decode(r.event.Body) }); err != nil {
		return err
	}
	r.checksummed = format.ChecksumAlgorithm == replication.BINLOG_CHECKSUM_ALG_CRC32
	r.Created = cmp.Or(r.event.Seconds, 1)
	return nil
}

func (r *Reader) verify(trailer []byte) error {
	if len(trailer) > 0 && binary.LittleEndian.Uint32(trailer) != r.event.Sum {
		return fmt.Errorf("the event at %s:%d does not match its checksum", r.File, r.event.Start)
	}
	return nil
}

// guard runs a decoder that trusts the lengths in its input.
func guard(decode func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", ErrCorrupt, cause)
		}
	}()
	if err := decode(); err != nil {
		return fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return nil
}
