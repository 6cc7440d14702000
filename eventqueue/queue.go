// Package eventqueue is the durable log of blocks between a source and its listeners.
//
// A queue is a directory. Its blocks are numbered, and lie in a row of segments, each one Badger
// database that is written once, sealed, and removed whole when all cursors have passed it. The
// file "segments" lists them; the file "cursors" holds the cursors, the captured tables, the
// recovery points and the epoch; "letters" lists the dead letters, whose events lie in "parked".
package eventqueue

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/durable"
	"github.com/sqlsync-io/sqlsync/internal/flow"
	"github.com/sqlsync-io/sqlsync/internal/folder"
)

const (
	defaultMaxMemory = 16 << 20
	maxSegmentSize   = 64 << 20
	minSegmentSize   = 1 << 20
)

// Options sets a queue's limits. The zero value is ready.
type Options struct {
	// MaxDisk is the size at which Append waits; zero is no limit. Where waiting cannot help,
	// because all is delivered, the queue may pass it by one segment (an eighth of it, but 1 to
	// 64 MiB) and one Append, or by its dead letters. Append also waits while the disk has less than 64 MiB free.
	MaxDisk int64
	// MaxMemory is the size of the newest blocks that are kept in memory; zero is 16 MiB.
	MaxMemory int64
	// Retention is how long after its arrival a delivered block is kept at least, if there is room.
	Retention time.Duration
	// Subscribers is set if there are readers without a cursor. A queue that has no cursor then
	// counts as delivered; otherwise it keeps everything.
	Subscribers bool
	// Keys decrypt the queue. With Encrypt, the first also encrypts it. Open rewrites what is
	// stored in another way.
	Keys    [][]byte
	Encrypt bool
	Log     *slog.Logger
}

// Head is the end of what can be read, all of which is synced to disk.
type Head struct {
	Position event.Position
	// Events counts all events that the queue has ever made readable.
	Events uint64
	// State is the connector's at Position. It must not be changed.
	State []byte
}

// Stats describes a queue's use of the disk.
type Stats struct {
	// DiskBytes includes LetterBytes, which is the size of the parked transactions.
	DiskBytes, LetterBytes int64
	// Paused is the cause and the remedy while Append waits for room, and otherwise empty.
	Paused string
}

// mark is a place between two blocks.
type mark struct {
	Blocks uint64         // the number of the next block
	Events uint64         // in all earlier blocks
	Reach  event.Position // of the previous block
	Chain  uint64         // a hash of all earlier blocks
}

// chainFactor is odd, so that chains that differ never meet again over equal blocks.
const chainFactor = 0x9e3779b97f4a7c15

func (m mark) past(b event.Block) mark {
	return mark{m.Blocks + 1, m.Events + uint64(b.Events()), b.Reach(), (m.Chain + uint64(b.Checksum())) * chainFactor}
}

// commit is a mark at the end of a transaction.
type commit struct {
	Mark  mark
	State []byte
}

// Queue is safe for concurrent use, with one goroutine that appends.
type Queue struct {
	dir         string
	options     Options
	segmentSize int64
	disk        disk
	lock        *flock.Flock
	closing     chan struct{}
	tidier      sync.WaitGroup
	close       func() error
	changed     flow.Signal

	// Locks are taken in this order. Only mu is never held while waiting for the disk.
	parcelMu sync.Mutex // held to add or remove a parcel
	tidyMu   sync.Mutex
	saveMu   sync.Mutex // orders the writes of the cursors file
	writeMu  sync.Mutex // orders appends, and changes to the row of segments
	mu       sync.Mutex

	// Under writeMu.
	active      *segment // the last segment, until it is sealed
	nextSegment uint64
	tail        mark  // past head while a transaction is unfinished
	tailBytes   int64 // between head and tail

	// Changed under both writeMu and mu.
	segments  []*segment
	head      commit
	trimmedAt time.Time // when the newest block that is gone had arrived, at the latest
	closed    bool

	// Under mu.
	recent        recentBlocks
	opened        []*segment // those that were last read, the latest at the end
	record        Record
	cursorsMoved  bool // since they were saved
	pointChanges  []*pointChange
	pointsSavedAt time.Time
	parcels       map[event.Position]Parcel
	parcelBytes   int64
	guard         guard
	revision      uint64
	epoch         uint64
	found         foundPlace
	paused        string
	pauseLogged   bool // and its end is not
	pauseLoggedAt time.Time
}

// Open opens or creates the queue in dir, and drops an unfinished transaction at its end.
func Open(dir string, options Options) (*Queue, error) { return open(dir, options, folder.Free) }

func open(dir string, options Options, free func(dir string) (int64, error)) (*Queue, error) {
	options.MaxMemory = cmp.Or(options.MaxMemory, defaultMaxMemory)
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	q := &Queue{
		dir: dir, options: options, segmentSize: maxSegmentSize, disk: disk{dir, free, keyring{options.Keys, options.Encrypt}},
		lock: flock.New(filepath.Join(dir, "lock")), closing: make(chan struct{}), guard: guard{readable: unlimited, safe: unlimited},
	}
	if options.Encrypt && len(options.Keys) == 0 {
		return nil, errors.New("the queue cannot be encrypted without a key: make one with sqlsync keygen, and give it as SQLSYNC_KEY or with --key-file")
	}
	if options.MaxDisk > 0 {
		q.segmentSize = min(max(options.MaxDisk/8, minSegmentSize), maxSegmentSize)
	}
	if err := makePrivateDir(dir); err != nil {
		return nil, fmt.Errorf("create the queue: %w", err)
	}
	if locked, err := q.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the queue: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("the queue in %s is in use: stop the other sqlsync, or choose another data directory", dir)
	}
	if err := q.load(); err != nil {
		return nil, errors.Join(err, q.lock.Unlock())
	}
	q.close = sync.OnceValue(q.shutDown)
	q.tidier.Go(q.keepTidy)
	return q, nil
}

func makePrivateDir(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return errors.Join(os.Chmod(dir, 0o700), durable.SyncFolder(filepath.Dir(dir)))
}

// Close saves the cursors and closes the queue. Calling it again is harmless.
func (q *Queue) Close() error { return q.close() }

func (q *Queue) shutDown() error {
	close(q.closing)
	q.tidier.Wait()
	err := q.tidy()

	q.parcelMu.Lock()
	defer q.parcelMu.Unlock()
	q.tidyMu.Lock()
	defer q.tidyMu.Unlock()
	q.saveMu.Lock()
	defer q.saveMu.Unlock()
	q.writeMu.Lock()
	defer q.writeMu.Unlock()
	q.mu.Lock()
	q.closed = true
	q.changed.Raise()
	q.mu.Unlock()

	err = errors.Join(err, q.sealAtHead())
	for _, s := range q.segments {
		err = errors.Join(err, s.retire(ErrClosed))
	}
	return errors.Join(err, q.lock.Unlock())
}

// Head returns the end of what can be read.
func (q *Queue) Head() Head {
	q.mu.Lock()
	defer q.mu.Unlock()
	return Head{Position: q.head.Mark.Reach, Events: q.head.Mark.Events, State: q.head.State}
}

// Oldest returns the lowest position after which the queue can be read.
func (q *Queue) Oldest() event.Position {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.start().Reach
}

// start is the mark before the first block that is kept. The caller holds mu or writeMu.
func (q *Queue) start() mark {
	if len(q.segments) == 0 {
		return q.head.Mark
	}
	return q.segments[0].start
}

// KeepsDelivered reports whether delivered blocks are still of use.
func (q *Queue) KeepsDelivered() bool { return q.options.Retention > 0 || q.options.Subscribers }

// Stats returns the queue's use of the disk.
func (q *Queue) Stats() Stats {
	q.mu.Lock()
	defer q.mu.Unlock()
	stats := Stats{DiskBytes: q.parcelBytes, LetterBytes: q.parcelBytes, Paused: q.paused}
	for _, s := range q.segments {
		stats.DiskBytes += s.bytes.Load()
	}
	return stats
}

// Changed returns a channel that is closed at the next change of the head, of Revision, or of
// what is readable or safe, or when the queue closes. Take it before looking at what it announces.
func (q *Queue) Changed() <-chan struct{} { return q.changed.Next() }
