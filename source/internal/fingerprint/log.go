package fingerprint

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dgraph-io/ristretto/v2/z"

	"github.com/sqlsync-io/sqlsync/internal/durable"
)

const (
	magic   = "sqlsync fingerprints "
	version = 1

	firstRecord = int64(len(magic) + 1)
	maxLogSize  = 1 << offsetBits
	maxTail     = 256 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// kind is a record's first byte. The length of its body follows, and then the body.
type kind byte

const (
	putRecord    kind = 'p' // a fingerprint and a key
	deleteRecord kind = 'd' // a key
	seenRecord   kind = 's' // the offsets between which the pass has seen all rows
	beginRecord  kind = 'b' // a pass begins
	endRecord    kind = 'e'
	noteRecord   kind = 'n' // a Note and its text
)

// log is a file that only grows. It is read through a mapping, so that it takes none of the heap.
type log struct {
	file    *os.File
	mapped  []byte // longer than the file
	written int64
	synced  int64
	sum     uint32 // of what is written
	tail    []byte // what follows that
}

func createLog(dir string) (*log, error) {
	file, err := os.OpenFile(filepath.Join(dir, rand.Text()[:16]+suffix), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	l := &log{file: file, tail: append([]byte(magic), version)}
	if err := durable.SyncFolder(dir); err != nil {
		return nil, errors.Join(err, l.close())
	}
	return l, nil
}

// openLog cuts off what follows the mark.
func openLog(dir string, at Mark) (*log, error) {
	file, err := os.OpenFile(filepath.Join(dir, filepath.Base(at.File)), os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: they are not in this node's data directory", ErrLost)
	} else if err != nil {
		return nil, err
	}
	l := &log{file: file, written: at.Size, synced: at.Size, sum: at.Sum}
	if err := l.verify(); err != nil {
		return nil, errors.Join(err, l.close())
	}
	return l, nil
}

func (l *log) verify() error {
	info, err := l.file.Stat()
	if err != nil {
		return err
	}
	if info.Size() < l.written || l.written < firstRecord {
		return fmt.Errorf("%w: %s is older than the queue", ErrLost, l.file.Name())
	}
	if err := l.remap(); err != nil {
		return err
	}
	if found := l.mapped[len(magic)]; bytes.HasPrefix(l.mapped, []byte(magic)) && found > version {
		return fmt.Errorf("%s has format version %d, and this sqlsync reads version %d: run a newer sqlsync", l.file.Name(), found, version)
	}
	if crc32.Checksum(l.mapped[:l.written], castagnoli) != l.sum {
		return fmt.Errorf("%w: %s is damaged", ErrLost, l.file.Name())
	}
	return l.file.Truncate(l.written)
}

func (l *log) size() int64 { return l.written + int64(len(l.tail)) }

// append returns the new record's offset. It may move the bodies that read has returned.
func (l *log) append(k kind, head, rest []byte) (int64, error) {
	offset := l.size()
	if offset >= maxLogSize {
		return 0, errors.New("the fingerprints have reached their limit of 1 TiB: spread the tables over several groups")
	}
	l.tail = binary.AppendUvarint(append(l.tail, byte(k)), uint64(len(head)+len(rest)))
	if l.tail = append(append(l.tail, head...), rest...); len(l.tail) < maxTail {
		return offset, nil
	}
	return offset, l.flush()
}

// read returns a record, and the offset of the next.
func (l *log) read(offset int64) (k kind, body []byte, next int64) {
	var record []byte
	if offset < l.written {
		record = l.mapped[offset:]
	} else {
		record = l.tail[offset-l.written:]
	}
	size, width := binary.Uvarint(record[1:])
	end := 1 + width + int(size)
	return kind(record[0]), record[1+width : end], offset + int64(end)
}

func (l *log) flush() error {
	if _, err := l.file.WriteAt(l.tail, l.written); err != nil {
		return err
	}
	l.written, l.sum, l.tail = l.size(), crc32.Update(l.sum, castagnoli, l.tail), l.tail[:0]
	if l.written > int64(len(l.mapped)) {
		return l.remap()
	}
	return nil
}

func (l *log) remap() (err error) {
	if err := unmap(&l.mapped); err != nil {
		return err
	}
	l.mapped, err = z.Mmap(l.file, false, 2*l.written+maxTail)
	return err
}

func (l *log) sync() (Mark, error) {
	if l.synced < l.size() {
		if err := errors.Join(l.flush(), l.file.Sync()); err != nil {
			return Mark{}, err
		}
		l.synced = l.written
	}
	return Mark{File: l.name(), Size: l.written, Sum: l.sum}, nil
}

func (l *log) name() string { return filepath.Base(l.file.Name()) }

func (l *log) close() error { return errors.Join(unmap(&l.mapped), l.file.Close()) }

func unmap(mapped *[]byte) error {
	old := *mapped
	if *mapped = nil; old == nil {
		return nil
	}
	return z.Munmap(old)
}
