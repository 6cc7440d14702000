package eventqueue

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"weak"

	"github.com/dgraph-io/badger/v4"

	"github.com/sqlsync-io/sqlsync/event"
)

// A block is stored under its number: an entry as part zero, then its bytes in parts. The key
// of the head is written last, so whatever lies beyond it does not count.
const (
	partSize = 2 * event.BlockSize
	// maxWriteSize bounds a Badger transaction, which must fit into one value log.
	maxWriteSize = 16 << 20
	// keyOverhead is about what Badger adds to a value.
	keyOverhead = 64
)

var (
	headKey = []byte("head")
	order   = binary.BigEndian
)

func partKey(block uint64, part int) []byte {
	return order.AppendUint32(order.AppendUint64(make([]byte, 0, 12), block), uint32(part))
}

// entry describes a block, so that it can be found without being read.
type entry struct {
	before mark
	reach  event.Position
	size   int
	// from is the last commit before the block.
	from Checkpoint
}

func (b placedBlock) entry() entry {
	return entry{b.before, b.block.Reach(), b.block.Size(), Checkpoint{b.block.After(), b.state}}
}

const (
	markSize = 32
	// entrySize leaves out the state, which comes last.
	entrySize = markSize + 20
)

func (e entry) encode() []byte {
	data := order.AppendUint32(order.AppendUint64(e.before.encode(), uint64(e.reach)), uint32(e.size))
	return append(order.AppendUint64(data, uint64(e.from.Position)), e.from.State...)
}

func (m mark) encode() []byte {
	data := order.AppendUint64(order.AppendUint64(make([]byte, 0, entrySize), m.Blocks), m.Events)
	return order.AppendUint64(order.AppendUint64(data, uint64(m.Reach)), m.Chain)
}

func decodeMark(data []byte) mark {
	return mark{order.Uint64(data), order.Uint64(data[8:]), event.Position(order.Uint64(data[16:])), order.Uint64(data[24:])}
}

// write stores blocks, and then the head, and syncs them. After a
// failure the segment takes no more.
func (s *segment) write(blocks []placedBlock, head commit) error {
	w := segmentWriter{segment: s, txn: s.db.NewTransaction(true)}
	for _, b := range blocks {
		w.set(partKey(b.before.Blocks, 0), b.entry().encode())
		part := 0
		for data := range slices.Chunk(b.block, partSize) {
			part++
			w.set(partKey(b.before.Blocks, part), data)
		}
	}
	w.set(headKey, append(head.Mark.encode(), head.State...))
	w.commit()
	if err := s.fault.err(); err != nil {
		return fmt.Errorf("write to %s: %w: check the disk and its free space", s.dir, err)
	}
	return nil
}

// segmentWriter writes in as few Badger transactions as it can. Errors go to the segment's fault.
type segmentWriter struct {
	*segment
	txn  *badger.Txn
	size int
}

func (w *segmentWriter) set(key, value []byte) {
	value = w.box.seal(value, key)
	err := badger.ErrTxnTooBig
	if w.size < maxWriteSize {
		err = w.txn.Set(key, value)
	}
	if errors.Is(err, badger.ErrTxnTooBig) {
		w.commit()
		w.txn, w.size = w.db.NewTransaction(true), 0
		err = w.txn.Set(key, value)
	}
	if err != nil {
		w.fault.record(err)
	}
	w.size += len(value) + keyOverhead
	if len(value) >= valueThreshold {
		w.room.logged += int64(len(value) + keyOverhead)
	}
}

func (w *segmentWriter) commit() {
	defer w.txn.Discard()
	if w.fault.err() != nil {
		return
	}
	if err := w.allocateRoom(); err != nil {
		w.fault.record(err)
		return
	}
	w.bytes.Add(int64(w.size))
	if err := errors.Join(w.txn.Commit(), w.syncNewFiles()); err != nil {
		w.fault.record(err)
	}
}

// view reads the segment. Any error of read means damage.
func (s *segment) view(read func(txn *badger.Txn) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.open(); err != nil {
		return err
	}
	if err := s.db.View(read); err != nil {
		return &DamagedError{s.dir, err}
	}
	return nil
}

func (s *segment) appendValue(to []byte, txn *badger.Txn, key []byte) ([]byte, error) {
	item, err := txn.Get(key)
	if err != nil {
		return to, err
	}
	err = item.Value(func(value []byte) error {
		if len(value) == 0 { // how Badger answers when it cannot read a value
			return errors.New("a value cannot be read, or does not match its checksum")
		}
		to, err = s.box.open(to, value, key)
		return err
	})
	return to, err
}

func (s *segment) readEntry(txn *badger.Txn, number uint64) (entry, error) {
	data, err := s.appendValue(nil, txn, partKey(number, 0))
	if err != nil {
		return entry{}, fmt.Errorf("block %d: %w", number, err)
	}
	if len(data) < entrySize {
		return entry{}, fmt.Errorf("block %d: its entry is malformed", number)
	}
	from := Checkpoint{event.Position(order.Uint64(data[markSize+12:])), append([]byte(nil), data[entrySize:]...)}
	return entry{decodeMark(data), event.Position(order.Uint64(data[markSize:])), int(order.Uint32(data[markSize+8:])), from}, nil
}

func (s *segment) entry(number uint64) (e entry, err error) {
	err = s.view(func(txn *badger.Txn) (err error) {
		e, err = s.readEntry(txn, number)
		return err
	})
	return e, err
}

// block returns the block that follows the mark, without the state.
func (s *segment) block(at mark) (read *placedBlock, err error) {
	err = s.view(func(txn *badger.Txn) error {
		shared := &s.shared[at.Blocks%uint64(len(s.shared))]
		if read = shared.Value(); read != nil && read.before == at {
			return nil
		}
		var b event.Block
		e, err := s.readEntry(txn, at.Blocks)
		if err != nil {
			return err
		}
		if e.size > partSize {
			b = make(event.Block, 0, e.size)
		}
		for part := 1; len(b) < e.size && err == nil; part++ {
			b, err = s.appendValue(b, txn, partKey(at.Blocks, part))
		}
		if err == nil {
			err = b.Check()
		}
		if err == nil && (e.before != at || e.reach != b.Reach() || e.size != b.Size()) {
			err = errors.New("it does not follow the block before it")
		}
		if err != nil {
			return fmt.Errorf("block %d: %w", at.Blocks, err)
		}
		if read = (&placedBlock{before: at, block: b}); s.readers.Load() > 1 {
			*shared = weak.Make(read)
		}
		return nil
	})
	return read, err
}

// head returns the head that was last written to the segment, or else the given one.
func (s *segment) head(head commit) (commit, error) {
	err := s.view(func(txn *badger.Txn) error {
		data, err := s.appendValue(nil, txn, headKey)
		switch {
		case errors.Is(err, badger.ErrKeyNotFound):
			return nil
		case err != nil:
			return err
		case len(data) < markSize:
			return errors.New("the head is malformed")
		}
		head = commit{decodeMark(data), append([]byte(nil), data[markSize:]...)}
		return nil
	})
	return head, err
}
