package eventqueue

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"

	"github.com/sqlsync-io/sqlsync/internal/durable"
)

const segmentSuffix = ".segment"

// segment is one Badger database. Its blocks run from start to the start of the next segment;
// any that it holds beyond that belong to a transaction that was dropped.
type segment struct {
	id    uint64
	dir   string
	start mark
	box   box
	bytes atomic.Int64
	fault faultLog
	// readers counts those that are in the segment; the last to leave releases it.
	readers atomic.Int32

	// Under the queue's writeMu.
	files     []string // those whose names are known to be durable
	checksum  uint32   // set by seal
	writtenAt time.Time
	room      room

	mu     sync.Mutex // held to read, open or close db
	db     *badger.DB
	sealed bool
	gone   error // why it cannot be read any more
	// shared lets readers that are close together have one copy of a block, and keeps none alive.
	shared [32]weak.Pointer[placedBlock]
}

func (q *Queue) segmentAt(id uint64, start mark) *segment {
	return &segment{id: id, start: start, dir: filepath.Join(q.dir, fmt.Sprintf("%012d%s", id, segmentSuffix))}
}

// open opens the database if it is closed: for reading if it is sealed, which needs no free
// space. The caller holds mu.
func (s *segment) open() (err error) {
	if s.gone != nil || s.db != nil {
		return s.gone
	}
	_, err = os.Stat(filepath.Join(s.dir, badger.ManifestFilename))
	recovering := err == nil && !s.sealed
	if s.sealed {
		err = s.verify()
	} else {
		err = s.removeEmptyLogs()
	}
	if err != nil {
		return damagedIfMissing(s.dir, err)
	}
	db, err := badger.Open(badger.DefaultOptions(s.dir).
		WithReadOnly(s.sealed).WithSyncWrites(true).WithLogger(&s.fault).
		WithVerifyValueChecksum(true).WithChecksumVerificationMode(options.OnBlockRead).
		WithValueThreshold(valueThreshold).WithValueLogFileSize(maxSegmentSize + 2*maxWriteSize).
		WithMemTableSize(memTableSize).WithNumMemtables(2).
		// Keys only rise and a segment is small, so compaction would gain nothing.
		WithNumCompactors(0).WithNumLevelZeroTablesStall(1 << 20).
		WithCompression(options.None).WithBlockCacheSize(0).
		WithDetectConflicts(false).WithMetricsEnabled(false).WithBypassLockGuard(true))
	if err != nil {
		// Badger's errors hide their causes. Files that can be read, and that it refuses, are damaged.
		if _, _, unreadable := s.survey(); recovering && unreadable == nil {
			return &DamagedError{s.dir, err}
		}
		return fmt.Errorf("open %s: %w", s.dir, err)
	}
	s.db = db
	return nil
}

// removeEmptyLogs removes the files of no length that a crash can leave, and Badger refuses.
func (s *segment) removeEmptyLogs() error {
	names, err := s.list()
	for _, name := range names {
		path := filepath.Join(s.dir, name)
		if info, failed := os.Stat(path); failed == nil && info.Size() == 0 {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

func (s *segment) list() ([]string, error) {
	entries, err := os.ReadDir(s.dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// syncNewFiles makes the files that Badger has added private, and their names durable.
func (s *segment) syncNewFiles() error {
	names, err := s.list()
	if err != nil || slices.Equal(names, s.files) {
		return err
	}
	for _, name := range names {
		if err := os.Chmod(filepath.Join(s.dir, name), 0o600); err != nil && !os.IsNotExist(err) {
			return err
		}
	}
	if err := durable.SyncFolder(s.dir); err != nil {
		return err
	}
	s.files = names
	return nil
}

// seal closes the database for good. After a failure it can be called again.
func (s *segment) seal() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sealed {
		return nil
	}
	if err := s.open(); err != nil {
		return err
	}
	if err := errors.Join(s.closeDB(), s.syncNewFiles()); err != nil {
		return fmt.Errorf("seal %s: %w", s.dir, err)
	}
	checksum, bytes, err := s.survey()
	if err != nil {
		return err
	}
	s.sealed, s.checksum, s.files = true, checksum, nil
	s.bytes.Store(bytes)
	return nil
}

// survey measures the files, and sums up those parts of them that Badger takes on trust and
// would crash on. The blocks in value logs have checksums of their own.
func (s *segment) survey() (checksum uint32, bytes int64, err error) {
	names, err := s.list()
	if err != nil {
		return 0, 0, err
	}
	sum := crc32.New(castagnoli)
	for _, name := range names {
		extension := filepath.Ext(name)
		if extension != ".vlog" && extension != ".sst" && name != badger.ManifestFilename && name != badger.KeyRegistryFileName {
			continue
		}
		f, err := os.Open(filepath.Join(s.dir, name))
		if err != nil {
			return 0, 0, err
		}
		info, err := f.Stat()
		if err == nil {
			bytes += info.Size()
			trusted := info.Size()
			if extension == ".vlog" {
				trusted = valueLogHeaderSize
			}
			_, err = io.Copy(sum, io.MultiReader(strings.NewReader(fmt.Sprint(name, info.Size())), io.LimitReader(f, trusted)))
		}
		if err := errors.Join(err, f.Close()); err != nil {
			return 0, 0, err
		}
	}
	return sum.Sum32(), bytes, nil
}

const valueLogHeaderSize = 20

func (s *segment) verify() error {
	checksum, _, err := s.survey()
	if err == nil && checksum != s.checksum {
		return &DamagedError{s.dir, errors.New("a file of the segment is missing or has changed")}
	}
	return err
}

// release frees the memory of a sealed segment until it is next read.
func (s *segment) release() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.sealed {
		return nil
	}
	return s.closeDB()
}

// retire closes the database, and makes later reads fail with the given reason.
func (s *segment) retire(reason error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gone = reason
	if !s.sealed && errors.Is(reason, ErrClosed) {
		return nil // sealing has failed, and closing writes too: the next Open recovers it
	}
	return s.closeDB()
}

func (s *segment) remove() error { return errors.Join(s.retire(ErrTrimmed), os.RemoveAll(s.dir)) }

func (s *segment) closeDB() error {
	db := s.db
	if s.db = nil; db == nil {
		return nil
	}
	return db.Close()
}

// faultLog keeps the first error that Badger logs, since it reports some in no other way, a
// failed sync among them.
type faultLog struct{ first atomic.Pointer[error] }

func (l *faultLog) record(err error) { l.first.CompareAndSwap(nil, &err) }

func (l *faultLog) err() error {
	if first := l.first.Load(); first != nil {
		return *first
	}
	return nil
}

func (l *faultLog) Errorf(format string, args ...any) {
	l.record(errors.New(strings.TrimSpace(fmt.Sprintf(format, args...))))
}
func (*faultLog) Warningf(string, ...any) {}
func (*faultLog) Infof(string, ...any)    {}
func (*faultLog) Debugf(string, ...any)   {}
