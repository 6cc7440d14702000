package client

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"github.com/sqlsync-io/sqlsync/internal/durable"
)

// A journal's file is a line that names its kind and version, and then records. A record is the
// length of its content, that length's checksum, the content's checksum, and the content. The
// content is fields, each after its length.
const (
	journalVersion = 1
	recordHeader   = 12
	// journalSlack is how much a journal may grow, beyond doubling, before it is written anew.
	journalSlack = 4 << 20
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	le         = binary.LittleEndian
)

// record is the fields of one. The first says what it means.
type record []string

// journal is the file of a store on disk. A record outlasts the process once append returns, and
// the machine once sync does. Only sync may be called beside its other methods.
type journal struct {
	path, heading string
	lock          *flock.Flock
	// snapshot gives the records that make up the store's present state.
	snapshot func(write func(record))
	buffer   []byte
	// size is that of the file, and compacted what it was when it was last written anew.
	size, compacted int

	// syncing keeps the file in place during a sync, which appends do not wait for.
	syncing  sync.Mutex
	mu       sync.Mutex
	file     *os.File
	unsynced bool
	// failure is for good, since what the file holds is unknown after it.
	failure error
}

// openJournal locks a file, which it makes if need be, and replays it.
func openJournal(path, kind string, replay func(record) bool, snapshot func(func(record))) (*journal, error) {
	j := &journal{path: path, heading: fmt.Sprintf("sqlsync %s %d\n", kind, journalVersion), lock: flock.New(path + ".lock"), snapshot: snapshot}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	if locked, err := j.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("%s is in use: give each client a store of its own", path)
	}
	data, err := os.ReadFile(path)
	if err == nil {
		err = j.replay(data, replay)
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = j.compact()
	}
	if err != nil {
		return nil, errors.Join(err, j.lock.Unlock())
	}
	return j, nil
}

// replay passes over a last record that a crash has torn, but over no other.
func (j *journal) replay(data []byte, apply func(record) bool) error {
	rest, known := bytes.CutPrefix(data, []byte(j.heading))
	if !known {
		return fmt.Errorf("%s is not a file of the kind %q: name another path, or use the version of the client that wrote it", j.path, strings.TrimSpace(j.heading))
	}
	for len(rest) >= recordHeader {
		end := recordHeader
		if le.Uint32(rest[4:]) == crc32.Checksum(rest[:4], castagnoli) {
			if int64(le.Uint32(rest)) > int64(len(rest)-recordHeader) {
				return nil
			}
			end += int(le.Uint32(rest))
			if content := rest[recordHeader:end]; le.Uint32(rest[8:]) == crc32.Checksum(content, castagnoli) {
				if r := decodeRecord(content); r == nil || !apply(r) {
					return j.damaged(len(data) - len(rest))
				}
				rest = rest[end:]
				continue
			}
		}
		// A file may have grown before its data were written, and then ends in zeros.
		if len(bytes.Trim(rest[end-1:], "\x00")) > 0 {
			return j.damaged(len(data) - len(rest))
		}
		return nil
	}
	return nil
}

func (j *journal) damaged(offset int) error {
	return fmt.Errorf("%w: %s, at byte %d: check the disk; removing the file gives up what it holds", ErrStoreDamaged, j.path, offset)
}

func decodeRecord(content []byte) (r record) {
	for len(content) > 0 {
		size, n := binary.Uvarint(content)
		if n <= 0 || size > uint64(len(content)-n) {
			return nil
		}
		r, content = append(r, string(content[n:n+int(size)])), content[n+int(size):]
	}
	return r
}

// encode's result is valid until the next call.
func (j *journal) encode(r record) []byte {
	out := slices.Grow(j.buffer[:0], recordHeader)[:recordHeader]
	for _, field := range r {
		out = append(binary.AppendUvarint(out, uint64(len(field))), field...)
	}
	le.PutUint32(out, uint32(len(out)-recordHeader))
	le.PutUint32(out[4:], crc32.Checksum(out[:4], castagnoli))
	le.PutUint32(out[8:], crc32.Checksum(out[recordHeader:], castagnoli))
	j.buffer = out
	return out
}

// append adds a record. If it fails, as on a full disk, the file is as it was.
func (j *journal) append(r record) error {
	if j.size > 2*j.compacted+journalSlack {
		if err := j.compact(); err != nil {
			return err
		}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.failure != nil {
		return j.failure
	}
	n, err := j.file.WriteAt(j.encode(r), int64(j.size))
	if err != nil {
		j.failure = j.file.Truncate(int64(j.size))
		return err
	}
	j.size, j.unsynced = j.size+n, true
	return nil
}

// compact replaces the file with a snapshot.
func (j *journal) compact() error {
	j.syncing.Lock()
	defer j.syncing.Unlock()
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.failure != nil {
		return j.failure
	}
	draft, err := os.OpenFile(j.path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(draft)
	size, _ := out.WriteString(j.heading) // Flush reports any error
	j.snapshot(func(r record) {
		n, _ := out.Write(j.encode(r))
		size += n
	})
	if err := errors.Join(out.Flush(), draft.Sync(), draft.Close()); err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	if j.file != nil {
		_ = j.file.Close() // the draft has all that it has
	}
	if j.failure = os.Rename(draft.Name(), j.path); j.failure == nil {
		j.file, err = os.OpenFile(j.path, os.O_WRONLY, 0)
		j.failure = errors.Join(err, durable.SyncFolder(filepath.Dir(j.path)))
	}
	j.size, j.compacted, j.unsynced = size, size, false
	return j.failure
}

func (j *journal) sync() error {
	j.syncing.Lock()
	defer j.syncing.Unlock()
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.failure == nil && j.unsynced {
		j.unsynced = false
		j.mu.Unlock()
		err := j.file.Sync()
		j.mu.Lock()
		j.failure = cmp.Or(j.failure, err)
	}
	return j.failure
}

func (j *journal) close() error {
	err := j.sync()
	if errors.Is(err, fs.ErrClosed) {
		return nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.failure = fs.ErrClosed
	return errors.Join(err, j.file.Close(), j.lock.Unlock())
}

func number(n uint64) string { return strconv.FormatUint(n, 10) }
