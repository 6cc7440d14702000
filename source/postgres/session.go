package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"github.com/sqlsync-io/sqlsync/event"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
	"github.com/sqlsync-io/sqlsync/internal/flow"
	"github.com/sqlsync-io/sqlsync/source"
)

// session is a connector's life from Init to Destroy.
type session struct {
	*Connector
	// dialer hides the connector's. It stays with the server whose history Init has proved.
	dialer
	sink source.Sink
	// here is the server, and state is that as the state of a checkpoint.
	here  origin
	state []byte
	// floor is where the stream goes on, if the log before it was given up.
	floor  event.Position
	ledger atomic.Pointer[ledger]
	slot   atomic.Pointer[slotStatus] // as last seen
	// seen is the latest view of the catalog that agrees with the ledger. It is stored after that.
	seen atomic.Pointer[visibility]
	// logMoved wakes the watcher.
	logMoved flow.Bell

	// listing is held to tell the sink of the captured tables, and guards the last revision and
	// the last list that it has had.
	listing sync.Mutex
	passed  int
	listed  []event.TableName

	// These belong to Init, then to Traverse, then to the last SaveCheckpoint.
	sender *pgconn.PgConn // idle
	stream *stream

	// turn is held by whoever uses the fields below it.
	turn         chan struct{}
	control      *pg.Conn
	closed       bool
	digest       string // of the catalog, when it was last inspected
	unfit        unfitTables
	unfilterable unfitTables
}

func newSession(c *Connector, sink source.Sink) *session {
	return &session{Connector: c, dialer: newDialer(c.server, c.name, new(atomic.Value)), sink: sink,
		turn: make(chan struct{}, 1), logMoved: flow.NewBell()}
}

// use lends the control connection to work. After a failure it is closed, which ends any
// transaction, and the next user opens another.
func (s *session) use(ctx context.Context, work func(*pg.Conn) error) (err error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if s.closed {
		return errNotConnected
	}
	if s.control == nil {
		if s.control, err = s.connectControl(ctx); err != nil {
			return err
		}
	}
	if err = work(s.control); err != nil {
		s.control.Close()
		s.control = nil
	}
	return err
}

func (s *session) close() {
	if s.stream != nil {
		s.stream.close()
	}
	if s.sender != nil {
		hangUp(s.sender)
	}
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	s.closed = true
	if s.control != nil {
		s.control.Close()
	}
}

// start changes nothing on the source until every check has passed.
func (s *session) start(ctx context.Context, from source.Checkpoint) error {
	var connecting errgroup.Group
	connecting.Go(func() (err error) {
		s.sender, err = s.connectSender(ctx)
		return err
	})
	defer func() { _ = connecting.Wait() }() // an earlier error says more
	return s.use(ctx, func(conn *pg.Conn) error {
		here, err := s.checkServer(ctx, conn)
		if from.Position != 0 && here.System != "" {
			if err := here.matches(from); err != nil {
				return err
			}
		}
		if err != nil {
			return err
		}
		if err := connecting.Wait(); err != nil {
			return err
		}
		if here.Timeline, err = proveHistory(ctx, s.sender, from); err != nil {
			return err
		}
		if s.state, err = json.Marshal(here); err != nil {
			return err
		}
		if s.here = here; from.Position == 0 {
			return s.begin(ctx, conn)
		}
		s.passed = progressOf(from).Revision
		return s.resume(ctx, conn, from.Position)
	})
}

// begin makes the publication, and then the slot, which cannot decode log from before the
// publication. Either may be left from an attempt that crashed before its first checkpoint.
func (s *session) begin(ctx context.Context, conn *pg.Conn) error {
	found, err := s.takeOver(ctx, conn)
	if err != nil {
		return err
	}
	if err := errors.Join(found.refusal(), found.unfilterable.refusal()); err != nil {
		return err
	}
	if found.publication == nil {
		if err := s.createPublication(ctx, conn, found); err != nil {
			return err
		}
	}
	if err := s.reconcileAll(ctx, conn, found); err != nil {
		return err
	}
	slot, err := s.readSlot(ctx, conn)
	if err != nil {
		return err
	}
	since := slot.head
	if !slot.exists || slot.lost {
		if slot, err = s.renewSlot(ctx, conn); err != nil {
			return err
		}
		since = slot.confirmed
	}
	s.passed = s.ledger.Load().Revision // every copy will be from later
	if err := s.sink.Advance(source.Checkpoint{Position: slot.confirmed, State: s.stateWith(progress{Revision: s.passed})}); err != nil {
		return err
	}
	return s.list(namesOf(s.ledger.Load().Tables), since)
}

// renewSlot makes a slot that starts at the present, in place of any other.
func (s *session) renewSlot(ctx context.Context, conn *pg.Conn) (*slotStatus, error) {
	if err := s.dropSlot(ctx, conn); err != nil {
		return nil, err
	}
	if _, err := s.createSlot(ctx, s.sender, s.name, false); err != nil {
		return nil, err
	}
	s.log.Info("created a replication slot on the source", "slot", s.name)
	return s.readSlot(ctx, conn)
}

func (s *session) resume(ctx context.Context, conn *pg.Conn, position event.Position) error {
	p, err := s.readPublication(ctx, conn)
	if err != nil {
		return err
	}
	if p != nil && position <= p.ledger.GivenUp {
		return s.beginAgain(ctx, conn)
	}
	if err := s.checkSlot(ctx, conn, position); err != nil {
		return err
	}
	return s.adopt(ctx, conn)
}

// adopt takes over the publication of a stream that has begun, and brings it up to date.
func (s *session) adopt(ctx context.Context, conn *pg.Conn) error {
	found, err := s.takeOver(ctx, conn)
	if err != nil {
		return err
	}
	if found.publication == nil {
		return s.lostPublication()
	}
	if err := found.refusal(); err != nil {
		return err
	}
	return s.reconcileAll(ctx, conn, found)
}

// takeOver ends earlier connections, and surveys the catalog once they can no longer change it.
func (s *session) takeOver(ctx context.Context, conn *pg.Conn) (*survey, error) {
	if err := s.evict(ctx, conn, s.label); err != nil {
		return nil, err
	}
	return s.surveyAlone(ctx, conn)
}

// reconcileAll is reconcile that fails unless every selected table ends up captured.
func (s *session) reconcileAll(ctx context.Context, conn *pg.Conn, found *survey) error {
	if err := s.settle(ctx, conn, found); err != nil {
		return err
	}
	return s.unfit.refusal()
}
