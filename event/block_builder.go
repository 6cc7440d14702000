package event

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
)

// maxKnownTables bounds a builder's memory when a connector keeps making new definitions.
const maxKnownTables = 1 << 14

// BlockBuilder packs a stream of transactions into blocks. Its caller keeps positions rising,
// and calls Add and Commit only after Begin.
type BlockBuilder struct {
	after, through Position
	txn            Transaction
	txnWritten     bool // the buffer has the open transaction's tagBegin

	buffer      []byte
	events      int
	firstCommit int64
	committed   struct{ size, events int }

	known  map[*Table]*packedTable
	last   *packedTable
	tables []*packedTable // those of the block in the buffer
}

type packedTable struct {
	table      *Table
	definition []byte
	number     int // its place in tables, if it is there
}

// NewBlockBuilder returns a builder whose first block comes after the given position.
func NewBlockBuilder(after Position) *BlockBuilder {
	b := &BlockBuilder{after: after, through: after, known: map[*Table]*packedTable{}, buffer: make([]byte, headerSize)}
	b.committed.size = headerSize
	return b
}

// Position is that of the last Commit or Advance.
func (b *BlockBuilder) Position() Position { return b.through }

// Begin opens a transaction.
func (b *BlockBuilder) Begin(txn Transaction) { b.txn, b.txnWritten = txn, false }

// Fits reports whether the event may join the current block. If not, call Cut before Add, and
// if it still does not fit, CutPiece.
func (b *BlockBuilder) Fits(e *Event) bool {
	return b.events == 0 || len(b.buffer)+len(e.Before)+len(e.After) <= BlockSize
}

// Add copies an event into the open transaction.
func (b *BlockBuilder) Add(e *Event) error {
	if size := len(e.Before) + len(e.After); size > MaxEventSize {
		return fmt.Errorf("a change to table %q has %d bytes, and the limit is %d: leave the table out, or make the row smaller and copy the table again", e.Table, size, MaxEventSize)
	}
	if e.Op <= tagBegin || e.Table == nil {
		return fmt.Errorf("an event of transaction %d lacks its Op or Table: the connector must set both", b.txn.Position)
	}
	if b.last == nil || b.last.table != e.Table {
		if err := b.lookUp(e.Table); err != nil {
			return err
		}
	}
	b.write(b.last, e)
	return nil
}

func (b *BlockBuilder) lookUp(table *Table) error {
	if b.last = b.known[table]; b.last != nil {
		return nil
	}
	definition, err := json.Marshal(table.Streamed())
	if err != nil {
		return err
	}
	if len(b.known) >= maxKnownTables {
		clear(b.known)
	}
	b.last = &packedTable{table: table, definition: definition}
	b.known[table] = b.last
	return nil
}

func (b *BlockBuilder) write(table *packedTable, e *Event) {
	out := b.buffer
	if !b.txnWritten {
		if b.events == 0 {
			b.firstCommit = b.txn.CommitMicros
		}
		out = binary.AppendUvarint(append(out, tagBegin), uint64(b.txn.Position-b.after))
		out = binary.AppendUvarint(out, uint64(b.txn.CommitMicros-b.firstCommit))
		out = appendBytes(out, []byte(b.txn.Trail.Mark()))
		b.txnWritten = true
	}
	if table.number >= len(b.tables) || b.tables[table.number] != table {
		table.number = len(b.tables)
		b.tables = append(b.tables, table)
		out = appendBytes(append(out, tagTable), table.definition)
	}
	var flags byte
	if e.Cascades {
		flags = flagCascades
	}
	out = append(binary.AppendUvarint(out, uint64(e.Op)), flags)
	out = binary.AppendUvarint(out, uint64(table.number))
	b.buffer = appendBytes(appendBytes(out, e.Before), e.After)
	b.events++
}

// Commit ends the open transaction.
func (b *BlockBuilder) Commit() {
	b.through = b.txn.Position
	b.committed.size, b.committed.events = len(b.buffer), b.events
}

// Advance moves the position between transactions.
func (b *BlockBuilder) Advance(to Position) { b.through = to }

// Cut returns a block of all that is committed, or nil if the position has not moved. The
// events of an open transaction stay for the next block.
func (b *BlockBuilder) Cut() Block {
	if b.through == b.after {
		return nil
	}
	open, tables := records{data: bytes.Clone(b.buffer[b.committed.size:])}, b.tables
	block := b.seal(b.committed.size, b.committed.events, b.through, false)
	b.after = b.through
	// Tables are numbered within a block, so the open transaction is written anew.
	var e Event
	for open.more() {
		switch tag := open.number(); tag {
		case tagTable:
			open.bytes()
		case tagBegin:
			open.number()
			open.number()
			open.bytes()
		default:
			b.write(tables[open.event(tag, &e)], &e)
		}
	}
	return block
}

// CutPiece returns the open transaction's events as a block that continues. It must follow Cut.
func (b *BlockBuilder) CutPiece() Block { return b.seal(len(b.buffer), b.events, b.txn.Position, true) }

// seal makes a block of the start of the buffer, and empties the buffer.
func (b *BlockBuilder) seal(size, events int, reach Position, continues bool) Block {
	block := b.buffer[:size]
	if cap(block) > 2*BlockSize && size > BlockSize {
		b.buffer = make([]byte, headerSize) // a huge row is neither copied again nor kept
	} else {
		block, b.buffer = bytes.Clone(block), b.buffer[:headerSize]
	}
	le.PutUint32(block[atLength:], uint32(size))
	block[atVersion] = blockVersion
	if continues {
		block[atContinues] = 1
	}
	le.PutUint32(block[atEvents:], uint32(events))
	le.PutUint64(block[atAfter:], uint64(b.after))
	le.PutUint64(block[atReach:], uint64(reach))
	le.PutUint64(block[atFirstCommit:], uint64(b.firstCommit))
	le.PutUint32(block[atChecksum:], crc32.Checksum(block[atLength:], castagnoli))

	b.events, b.txnWritten, b.tables = 0, false, nil
	b.committed.size, b.committed.events = headerSize, 0
	return block
}
