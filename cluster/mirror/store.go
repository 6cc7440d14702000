package mirror

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/durable"
)

var errTaken = errors.New("it runs the group itself")

// Store is a node's queue of one group. Either a Receiver fills it, or the node has taken it.
// It is safe for concurrent use.
type Store struct {
	dirs    dirs
	options eventqueue.Options

	turn sync.Mutex // held to end a session and decide what follows it; taken before mu

	mu      sync.Mutex
	queue   *eventqueue.Queue
	broken  error // why queue is closed
	refusal error // why no session may start
	session *admission
}

// admission is a sender's right to write to the store.
type admission struct {
	offer  Offer
	revoke context.CancelCauseFunc
	done   chan struct{}
}

// Holding describes what a Store would give to a takeover.
type Holding struct {
	// Epoch is the highest that the store has seen.
	Epoch uint64
	// Started is false until capture has begun, or has been mirrored.
	Started bool
	Head    eventqueue.Checkpoint
	// Complete is set if the queue holds all that lies between its cursors and its head.
	Complete  bool
	DiskBytes int64
	// Parked is set if it holds dead letters.
	Parked bool
	// Sender names the node that is mirroring to the store, if one is.
	Sender string
}

// OpenStore opens the queue in dir, and finishes or undoes an interrupted refill, which lies in
// folders beside it. The caller has the parent folder to itself.
func OpenStore(dir string, options eventqueue.Options) (*Store, error) {
	s := &Store{dirs: dirsOf(dir), options: options}
	if err := s.open(); err != nil {
		return nil, err
	}
	return s, nil
}

// OpenMemberStore is OpenStore for a member of a cluster, which has other copies. A damaged queue is
// moved aside for an empty one, so the member takes over only what it could with a new disk.
func OpenMemberStore(dir string, options eventqueue.Options) (*Store, error) {
	s, err := OpenStore(dir, options)
	damage, damaged := errors.AsType[*eventqueue.DamagedError](err)
	if !damaged {
		return s, err
	}
	aside := dirsOf(dir).current + ".damaged"
	if err := errors.Join(os.RemoveAll(aside), durable.Rename(dir, aside)); err != nil {
		return nil, fmt.Errorf("move the damaged queue aside: %w", err)
	}
	options.Log.Warn("this node's copy of the queue is damaged, and will be mirrored anew: check the disk, then delete the old copy",
		"file", damage.File, "cause", damage.Cause, "old_copy", aside)
	return OpenStore(dir, options)
}

// open sets queue or broken. The caller holds mu.
func (s *Store) open() error {
	if s.broken = s.dirs.settle(); s.broken != nil {
		return s.broken
	}
	queue, err := eventqueue.Open(s.dirs.current, s.options)
	if s.broken = err; err == nil {
		s.queue = queue
	}
	return err
}

// usable returns the queue, opening it again if a swap has failed. The caller holds mu.
func (s *Store) usable() (*eventqueue.Queue, error) {
	if s.broken != nil && (errors.Is(s.broken, eventqueue.ErrClosed) || s.open() != nil) {
		return nil, s.broken
	}
	return s.queue, nil
}

// Holding describes the queue. A refill does not count until it has replaced it.
func (s *Store) Holding() Holding {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.queue
	h := Holding{Epoch: q.Epoch(), Head: q.End().Checkpoint, Complete: s.broken == nil && q.Complete(), DiskBytes: q.Stats().DiskBytes}
	h.Started, h.Parked = h.Head.Position > 0 || q.Captured() != nil, q.Stats().LetterBytes > 0
	if s.session != nil {
		h.Sender = s.session.offer.Sender
	}
	return h
}

// Inspect calls look with the queue, which a sender may be writing to. It must only read it.
func (s *Store) Inspect(look func(*eventqueue.Queue)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	look(s.queue)
}

// current returns the queue, for the session that alone may replace it.
func (s *Store) current() *eventqueue.Queue {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queue
}

// alone runs change with mu held, after ending the session of a sender below the given epoch.
func (s *Store) alone(below uint64, cause error, change func(*eventqueue.Queue) error) error {
	s.turn.Lock()
	defer s.turn.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if session := s.session; session != nil && session.offer.Epoch < below {
		s.mu.Unlock()
		session.revoke(cause)
		<-session.done
		s.mu.Lock()
	}
	queue, err := s.usable()
	if err != nil {
		return err
	}
	return change(queue)
}

const anyEpoch = ^uint64(0)

// Take returns the queue once nothing more is written or acknowledged, and refuses senders until
// Follow. The queue is the caller's until then, or until Restart or Clear; the Store closes it.
func (s *Store) Take() (taken *eventqueue.Queue, err error) {
	err = s.alone(anyEpoch, errTaken, func(queue *eventqueue.Queue) error {
		s.refusal, taken = errTaken, queue
		return queue.DropTail()
	})
	return taken, err
}

// Follow lets senders in again. Nothing may use the queue that was taken any more.
func (s *Store) Follow() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusal = nil
}

// Restart is Take, but first replaces the queue, atomically, with an empty one at the checkpoint.
// Cursors of the record that lie before the checkpoint move up to it, and its dead letters stay.
func (s *Store) Restart(at eventqueue.Checkpoint, record eventqueue.Record) (taken *eventqueue.Queue, err error) {
	moved := record
	moved.Cursors = map[string]eventqueue.Cursor{}
	for name, cursor := range record.Cursors {
		cursor.Position = max(cursor.Position, at.Position)
		moved.Cursors[name] = cursor
	}
	err = s.alone(anyEpoch, errTaken, func(*eventqueue.Queue) error {
		if err := s.replace(eventqueue.Place{Checkpoint: at}, moved); err != nil {
			return err
		}
		s.refusal, taken = errTaken, s.queue
		return nil
	})
	return taken, err
}

// Clear forgets all but the epoch, and gives the disk space back.
func (s *Store) Clear() error {
	return s.alone(anyEpoch, errors.New("it is no longer the standby"), func(*eventqueue.Queue) error {
		return s.replace(eventqueue.Place{}, eventqueue.Record{})
	})
}

// RaiseEpoch durably records an epoch. From then on, senders with a lower one are refused.
func (s *Store) RaiseEpoch(epoch uint64) error {
	return s.alone(epoch, superseded(epoch), func(queue *eventqueue.Queue) error { return queue.RaiseEpoch(epoch) })
}

func superseded(epoch uint64) error {
	return fmt.Errorf("another node has taken over, with epoch %d", epoch)
}

// Close ends mirroring and closes the queue. Calling it again is harmless.
func (s *Store) Close() error {
	err := s.alone(anyEpoch, errors.New("it is shutting down"), func(queue *eventqueue.Queue) error {
		s.broken = eventqueue.ErrClosed
		return queue.Close()
	})
	if errors.Is(err, eventqueue.ErrClosed) {
		return nil
	}
	return err
}

// admit makes a sender the only writer, until dismiss.
func (s *Store) admit(offer Offer, revoke context.CancelCauseFunc) (admitted *eventqueue.Queue, err error) {
	err = s.alone(offer.Epoch+1, errors.New("a newer connection has replaced this one"), func(queue *eventqueue.Queue) error {
		if seen := queue.Epoch(); offer.Epoch < seen {
			return superseded(seen)
		}
		if s.refusal != nil {
			return s.refusal
		}
		if err := errors.Join(queue.RaiseEpoch(offer.Epoch), queue.DropTail()); err != nil {
			return err
		}
		s.session, admitted = &admission{offer, revoke, make(chan struct{})}, queue
		return nil
	})
	return admitted, err
}

func (s *Store) dismiss() {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.session.done)
	s.session = nil
}
