package source

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/flow"
)

// SchedulerConfig is what a Scheduler is made from.
type SchedulerConfig struct {
	// ID names the source and its state. By default it is the source's DefaultID.
	ID     string
	Tables event.Selection
	// Resend says that lost fingerprints cost only the rows' repetition, and so may hide deletes.
	// Otherwise the tables are truncated first.
	Resend bool
	// Dir is where the fingerprints lie.
	Dir string
	// Once replaces the schedule by one full traversal, whose failure is fatal.
	Once bool
	Log  *slog.Logger
}

func (c SchedulerConfig) folder() string {
	sum := sha256.Sum256([]byte(c.ID))
	return filepath.Join(c.Dir, fmt.Sprintf("%x", sum[:8]))
}

// Scheduler is the Connector of a Traverser, for a Runner to run. It runs one traversal at a time,
// and sends what differs from the rows' fingerprints.
type Scheduler struct {
	// SchedulerConfig may be changed until the first Init.
	SchedulerConfig
	Traverser Traverser
	schedule  Schedule

	// life is held from Init to Destroy, and guards the following.
	life                 sync.Mutex
	ledger               *ledger
	nextFull, nextChange time.Time
	// described is set while the last Describe is recent enough for a full traversal.
	described bool

	desk    desk
	cursors cursorLog
	fetches fetches
}

var _ interface {
	Connector
	Lister
	Barrierer
} = (*Scheduler)(nil)

// NewScheduler checks a source's schedule. It calls no other method than DefaultID.
func NewScheduler(t Traverser, config SchedulerConfig) (*Scheduler, error) {
	schedule, err := scheduleOf(t)
	config.ID, config.Log = cmp.Or(config.ID, t.DefaultID()), cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	return &Scheduler{SchedulerConfig: config, Traverser: t, schedule: schedule, desk: desk{bell: flow.NewBell()}}, err
}

// DefaultID implements Connector.
func (s *Scheduler) DefaultID() string { return s.ID }

// Tables implements Lister. A source that is not running is started and destroyed for it.
func (s *Scheduler) Tables(ctx context.Context) (names []event.TableName, err error) {
	var tables []*event.Table
	if running := s.desk.survey(); running != nil {
		tables = running.definitions
	} else if !s.life.TryLock() {
		return nil, errInterrupted
	} else {
		tables, err = s.start(ctx)
		if closeErr := s.Destroy(); closeErr != nil {
			s.Log.Debug("the connector did not close cleanly", "error", closeErr)
		}
	}
	for _, table := range tables {
		names = append(names, table.TableName)
	}
	return names, err
}

// start is called with life held, and must be followed by Destroy.
func (s *Scheduler) start(ctx context.Context) ([]*event.Table, error) {
	if initializer, is := s.Traverser.(Initializer); is {
		if err := guarded(func() error { return initializer.Init(ctx) }); err != nil {
			return nil, err
		}
	}
	return s.describe(ctx)
}

// guarded turns a panic in a user's connector into a failure.
func guarded(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the connector panicked: %v", cause)
		}
	}()
	return call()
}

// describe returns the selected tables, sorted.
func (s *Scheduler) describe(ctx context.Context) (tables []*event.Table, err error) {
	if err := guarded(func() error { tables, err = s.Traverser.Describe(ctx); return err }); err != nil {
		return nil, err
	}
	byName := map[event.TableName]*event.Table{}
	names := make([]event.TableName, len(tables))
	for i, table := range tables {
		if byName[table.TableName] != nil {
			return nil, connection.Fatal(fmt.Errorf("the connector describes table %s twice", table))
		}
		names[i], byName[table.TableName] = table.TableName, table
	}
	if names, err = Select(s.SchedulerConfig.Tables, names); err != nil {
		return nil, connection.Rejected(err)
	}
	selected := make([]*event.Table, len(names))
	for i, name := range names {
		selected[i] = byName[name]
		if err := checkDefinition(selected[i]); err != nil {
			return nil, err
		}
	}
	return selected, nil
}

// Init implements Connector. The sink must be a Store.
func (s *Scheduler) Init(ctx context.Context, from Checkpoint, sink Sink) error {
	s.life.Lock()
	tables, err := s.start(ctx)
	if err != nil {
		return err
	}
	if s.ledger, err = openLedger(s.SchedulerConfig, from, sink.(Store)); err != nil {
		return err
	}
	s.ledger.committed = func(event.Position, []byte) {}
	if _, saves := s.Traverser.(CursorSaver); saves {
		s.cursors.forgetAfter(from.Position)
		s.ledger.committed = s.cursors.add
	}
	saved, err := s.track(tables)
	if err == nil && !saved {
		err = s.ledger.settle()
	}
	if err != nil {
		return err
	}
	if s.described = true; s.nextFull.IsZero() {
		s.nextFull, s.nextChange = time.Now(), time.Now().Add(s.schedule.Interval)
		if atStart := s.schedule.AtStart; atStart != nil && !*atStart && !s.Once && !s.ledger.catalog.stale() && !s.ledger.prints.InPass() {
			s.nextFull = s.nextFull.Add(s.schedule.FullInterval)
		}
	}
	return nil
}

func (s *Scheduler) track(tables []*event.Table) (saved bool, err error) {
	// Listeners ask for a copy as soon as the queue names a table, and must find it here.
	s.desk.defining.Lock()
	defer s.desk.defining.Unlock()
	if saved, err = s.ledger.track(tables, s.SchedulerConfig.Tables); err == nil {
		s.desk.open(s.ledger)
	}
	return saved, err
}

// SaveCheckpoint implements Connector.
func (s *Scheduler) SaveCheckpoint(ctx context.Context, safe Checkpoint, shutdown bool) error {
	saver, saves := s.Traverser.(CursorSaver)
	if !saves {
		return nil
	}
	cursor, news := s.cursors.at(safe.Position)
	if !news && !shutdown {
		return nil
	}
	err := guarded(func() error { return saver.SaveCursor(ctx, cursor, shutdown) })
	if err == nil {
		s.cursors.saved = cursor
	}
	return err
}

// Destroy implements Connector.
func (s *Scheduler) Destroy() (err error) {
	defer s.life.Unlock()
	s.desk.close()
	if s.ledger != nil {
		err, s.ledger = s.ledger.prints.Close(), nil
	}
	if destroyer, is := s.Traverser.(Destroyer); is {
		err = errors.Join(err, guarded(destroyer.Destroy))
	}
	return err
}
