package event

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"time"
)

const (
	// BlockSize is about the most bytes that a block holds, unless one event is larger.
	BlockSize = 1 << 20
	// OrdinaryBlockSize adds room for the definition that the last event of a block may bring.
	OrdinaryBlockSize = BlockSize + BlockSize/8
	// MaxEventSize is the most bytes that the old and the new row of an event may have together.
	MaxEventSize = 1 << 30
)

// A block starts with these little-endian fields. Records follow, each starting with a tag:
//
//	tagTable   JSON                   the block's next table, counted from zero
//	tagBegin   position, time, trail  the transaction of the events that follow, relative to the header
//	an Op      flags, table, rows     an event
//
// Numbers are uvarints. JSON, trails and rows follow their length plus one; a nil row is a zero.
const (
	atChecksum    = 0  // uint32: CRC32C of all that follows it
	atLength      = 4  // uint32: of the whole block
	atVersion     = 8  // byte
	atContinues   = 9  // byte
	atEvents      = 10 // uint32
	atAfter       = 14 // uint64
	atReach       = 22 // uint64
	atFirstCommit = 30 // int64
	headerSize    = 38

	blockVersion = 1
	tagTable     = 1
	tagBegin     = 2
	flagCascades = 1
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	le         = binary.LittleEndian
)

// Block is a run of events in the form in which they are stored and sent, with the definitions
// of their tables. It never changes. It holds either whole transactions, the first of which may
// be the last piece of a large one, or one earlier piece of a large transaction.
//
// Bytes that did not come straight from a BlockBuilder must pass Check before any other method.
type Block []byte

// Check reports whether the block is whole, undamaged and in a known format.
func (b Block) Check() error {
	switch {
	case len(b) < headerSize || int(le.Uint32(b[atLength:])) != len(b):
		return fmt.Errorf("a block of %d bytes does not have the length that it states", len(b))
	case le.Uint32(b[atChecksum:]) != crc32.Checksum(b[atLength:], castagnoli):
		return errors.New("a block does not match its checksum")
	case b[atVersion] != blockVersion:
		return fmt.Errorf("a block has format %d, and this sqlsync reads format %d: run the version that wrote it", b[atVersion], blockVersion)
	}
	return nil
}

// Checksum stands for the block's bytes.
func (b Block) Checksum() uint32 { return le.Uint32(b[atChecksum:]) }

// After is the position before the block.
func (b Block) After() Position { return Position(le.Uint64(b[atAfter:])) }

// Through is the position at the block's end, which may lie past its last transaction. It equals
// After in a block that continues.
func (b Block) Through() Position {
	if b.Continues() {
		return b.After()
	}
	return b.Reach()
}

// Reach is Through, or in a block that continues, the position of its transaction. Whoever has
// reached it has no use for the block.
func (b Block) Reach() Position { return Position(le.Uint64(b[atReach:])) }

// Continues reports whether the block is a piece of a transaction whose end is still to come.
func (b Block) Continues() bool { return b[atContinues] != 0 }

// Events is the number of events. It is zero in a block that only moves the position.
func (b Block) Events() int { return int(le.Uint32(b[atEvents:])) }

// Size is the number of bytes.
func (b Block) Size() int { return len(b) }

// FirstCommit is when the first transaction committed, or the zero time if there are no events.
func (b Block) FirstCommit() time.Time {
	if b.Events() == 0 {
		return time.Time{}
	}
	return time.UnixMicro(b.firstCommitMicros())
}

func (b Block) firstCommitMicros() int64 { return int64(le.Uint64(b[atFirstCommit:])) }

// records reads the fields of a block's records. After one that is malformed, it yields zeros.
// It moves an offset and not a slice, whose every change would cost a write barrier.
type records struct {
	data      []byte
	at        int
	malformed bool
}

func (r *records) more() bool { return r.at < len(r.data) }

func (r *records) number() (n uint64) {
	for at, shift := r.at, 0; at < len(r.data) && shift < 64; at, shift = at+1, shift+7 {
		b := r.data[at]
		if n |= uint64(b&0x7f) << (shift & 63); b < 0x80 {
			r.at = at + 1
			return n
		}
	}
	r.at, r.malformed = len(r.data), true
	return 0
}

func (r *records) bytes() []byte {
	n := r.number()
	if n == 0 {
		return nil
	}
	if n--; n > uint64(len(r.data)-r.at) {
		r.at, r.malformed = len(r.data), true
		return nil
	}
	start := r.at
	r.at += int(n)
	return r.data[start:r.at:r.at]
}

// event reads what follows an Op into e, and returns the number of its table.
func (r *records) event(op uint64, e *Event) (table uint64) {
	e.Op, e.Cascades = Op(op), r.number()&flagCascades != 0
	table = r.number()
	e.Before = r.bytes()
	e.After = r.bytes()
	return table
}

func appendBytes(to, data []byte) []byte {
	if data == nil {
		return append(to, 0)
	}
	return append(binary.AppendUvarint(to, uint64(len(data))+1), data...)
}
