package source

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/source/internal/fingerprint"
)

const (
	// A transaction of a traversal ends at commitBytes, or after commitEvery.
	commitBytes = event.BlockSize / 2
	commitEvery = time.Second
	// baselineRoom is the number of positions that are kept for the first traversal of a table.
	baselineRoom = 1 << 28

	catalogNote  fingerprint.Note = 'c'
	progressNote fingerprint.Note = 'p'
)

// progress is what a Traverser keeps from one traversal to the next.
type progress struct {
	Cursor []byte `json:"cursor,omitempty"`
	Resume []byte `json:"resume,omitempty"`
}

// ledger moves fingerprints and the queue in step, from an Init to its Destroy.
type ledger struct {
	queue    Store
	prints   *fingerprint.Store
	state    state
	position event.Position // of the last commit
	catalog  catalog
	progress progress
	// committed is told of each commit.
	committed func(position event.Position, cursor []byte)

	// atomic is set while all events must go into one transaction.
	atomic bool
	// events and bytes are those of the open transaction.
	events, bytes int
	moved         bool // the progress, since the last commit
	committedAt   time.Time
	// broken is the first failure to write. Nothing is committed after it.
	broken error
}

func openLedger(config SchedulerConfig, from Checkpoint, queue Store) (l *ledger, err error) {
	l = &ledger{queue: queue, position: from.Position, committedAt: time.Now()}
	if l.state, err = parseState(from.State); err != nil {
		return nil, err
	}
	if l.state.ID != "" && l.state.ID != config.ID {
		return nil, connection.Fatal(fmt.Errorf("the data directory was made for another source (%[1]s): use a new data directory, "+
			"or if it is the same one under another name, add to the source: id: %[1]q", l.state.ID))
	}
	if l.position == 0 {
		// Starting from the clock keeps the bookmarks of an earlier stream from fitting this one.
		l.position = event.Position(time.Now().UnixNano())
	}
	l.state.ID, l.state.Run = config.ID, rand.Text()[:12]
	dir := config.folder()
	if l.prints, err = fingerprint.Open(dir, l.state.Fingerprints); errors.Is(err, fingerprint.ErrLost) {
		if config.Resend {
			config.Log.Warn("all rows are sent again, and listeners keep those that were deleted since the last full traversal", "cause", err)
		} else {
			config.Log.Warn("each table is truncated and sent again, in one transaction, so that no delete is missed", "cause", err)
		}
		l.prints, err = fingerprint.Open(dir, fingerprint.Mark{})
	}
	if err != nil {
		return nil, fmt.Errorf("open the fingerprints: %w", err)
	}
	if text := l.prints.Note(catalogNote); text != nil {
		err = errors.Join(json.Unmarshal(text, &l.catalog), json.Unmarshal(l.prints.Note(progressNote), &l.progress))
	}
	if err != nil {
		return nil, errors.Join(connection.Fatal(fmt.Errorf("read the fingerprints in %s: %w", dir, err)), l.prints.Close())
	}
	return l, nil
}

// track makes these the captured tables, and reports whether a full traversal must begin anew.
func (l *ledger) track(tables []*event.Table, selection event.Selection) (changed bool, err error) {
	names := make([]event.TableName, len(tables))
	listed := map[event.TableName]bool{}
	for i, table := range tables {
		names[i], listed[table.TableName] = table.TableName, true
	}
	for _, t := range l.catalog.Tables {
		if !listed[t.Name] && selection.Matches(t.Name) {
			l.add(event.SchemaChange(t.Name, "was dropped, or may no longer be read"))
		}
	}
	if l.events > 0 && l.settle() != nil {
		return false, l.broken
	}
	if l.note(l.queue.Capturing(names, l.position+1)) != nil {
		return false, l.broken
	}
	since := l.queue.CapturedSince()
	added, altered := l.catalog.track(tables, since, l.state.LastEvent)
	if added {
		l.state.Baseline = max(l.state.Baseline, l.position+baselineRoom)
	}
	if added || altered {
		l.progress.Resume = nil
	}
	// A table's events come after the position since which it is captured.
	for _, position := range since {
		l.position = max(l.position, position-1)
	}
	was := l.prints.Note(catalogNote)
	if l.saveCatalog(); bytes.Equal(was, l.prints.Note(catalogNote)) {
		return false, l.broken
	}
	return true, l.settle()
}

// incomplete reports whether some table has yet to be traversed in full.
func (l *ledger) incomplete() bool { return l.position < l.state.Baseline }

func (l *ledger) note(err error) error {
	if l.broken == nil {
		l.broken = err
	}
	return l.broken
}

func (l *ledger) saveNote(name fingerprint.Note, text []byte, err error) {
	if l.note(err) == nil {
		_ = l.note(l.prints.SetNote(name, text)) // the next commit reports it
	}
}

func (l *ledger) saveCatalog() {
	text, err := json.Marshal(&l.catalog)
	l.saveNote(catalogNote, text, err)
}

func (l *ledger) set(field *[]byte, to []byte) {
	if !bytes.Equal(*field, to) {
		*field, l.moved = bytes.Clone(to), true
	}
}

func (l *ledger) add(e event.Event) {
	if l.broken != nil {
		return
	}
	if l.events == 0 {
		l.queue.Begin(event.Transaction{Position: l.position + 1, CommitMicros: time.Now().UnixMicro()})
	}
	l.events, l.bytes, l.broken = l.events+1, l.bytes+len(e.Before)+len(e.After), l.queue.Add(&e)
}

// put sends a row that differs from its fingerprint, and reports whether this pass has had its key.
func (l *ledger) put(t *trackedTable, key []byte, row event.Row) (seen bool, err error) {
	if l.broken != nil {
		return false, l.broken
	}
	sum := t.sum(row)
	was, err := l.prints.Put(key, sum)
	switch {
	case l.note(err) != nil, was.Known && was.Sum == sum:
	case !row.Complete():
		l.broken = connection.Fatal(fmt.Errorf("the connector left out a value in a row of table %s: it must give whole rows", t.Name))
	case was.Known:
		l.add(event.Event{Op: event.OpUpdate, Table: t.streamed, After: row})
	default:
		l.add(event.Event{Op: event.OpInsert, Table: t.streamed, After: row})
	}
	return was.Seen, l.broken
}

// repeat sends a known row again. If it has changed since, listeners and copies differ on it, so
// it gets a fingerprint that has the next traversal send it whatever it then is.
func (l *ledger) repeat(t *trackedTable, key []byte, row event.Row) error {
	was := l.prints.Get(key)
	if !was.Seen {
		return nil
	}
	if was.Sum != t.sum(row) {
		_, l.broken = l.prints.Put(key, ^was.Sum)
	}
	l.add(event.Event{Op: event.OpUpdate, Table: t.streamed, After: row})
	return l.broken
}

// delete only forgets the key of a table that is nil.
func (l *ledger) delete(t *trackedTable, key []byte) error {
	if l.broken != nil {
		return l.broken
	}
	if known, err := l.prints.Delete(key); l.note(err) == nil && known && t != nil {
		l.add(event.Event{Op: event.OpDelete, Table: t.streamed, Before: t.rowOf(key)})
	}
	return l.broken
}

// beginPass begins a full traversal, or reports that an interrupted one goes on.
func (l *ledger) beginPass(truncate bool) (resumed bool, err error) {
	if l.atomic = truncate && l.catalog.stale(); !l.atomic && l.prints.InPass() && len(l.progress.Resume) > 0 {
		return true, nil
	}
	for _, t := range l.catalog.Tables {
		if t.Stale && truncate {
			l.add(event.Event{Op: event.OpTruncate, Table: t.streamed})
		}
		t.Stale = false
	}
	l.progress.Resume = nil
	l.saveCatalog()
	return false, l.note(l.prints.BeginPass())
}

func (l *ledger) endPass(unseen func(key []byte) error) error {
	if err := l.prints.EndPass(unseen); err != nil {
		return l.note(err)
	}
	l.progress.Resume, l.atomic = nil, false
	if err := l.commit(); err != nil || !l.incomplete() {
		return err
	}
	l.position = l.state.Baseline - 1
	return l.commit()
}

func (l *ledger) filled() bool { return l.bytes >= commitBytes && !l.atomic }

func (l *ledger) commitIfDue() error {
	if l.filled() || time.Since(l.committedAt) >= commitEvery {
		return l.commitProgress()
	}
	return l.broken
}

func (l *ledger) commitProgress() error {
	if l.atomic || l.events == 0 && !l.moved {
		return l.broken
	}
	return l.commit()
}

// commit syncs the fingerprints first, so that the queue never names a part of them that is not there.
func (l *ledger) commit() (err error) {
	text, err := json.Marshal(l.progress)
	if l.saveNote(progressNote, text, err); l.broken != nil {
		return l.broken
	}
	if l.state.Fingerprints, err = l.prints.Sync(); err != nil {
		return l.note(fmt.Errorf("write the fingerprints: %w", err))
	}
	l.position++
	l.committed(l.position, l.progress.Cursor)
	if l.events > 0 {
		l.state.LastEvent = l.position
		err = l.queue.Commit(l.state.encode())
	} else {
		err = l.queue.Advance(l.checkpoint())
	}
	l.events, l.bytes, l.moved, l.committedAt = 0, 0, false, time.Now()
	if err == nil {
		err = l.queue.Flush()
	}
	return l.note(err)
}

func (l *ledger) checkpoint() Checkpoint {
	return Checkpoint{Position: l.position, State: l.state.encode()}
}

// settle commits, and waits for the queue's disk.
func (l *ledger) settle() error {
	if err := l.commit(); err != nil {
		return err
	}
	if err := l.queue.Sync(); err != nil {
		return l.note(err)
	}
	return l.note(l.prints.Prune())
}

func (l *ledger) tidy() error {
	if !l.prints.Bloated() {
		return nil
	}
	if err := l.prints.Compact(); err != nil {
		return l.note(fmt.Errorf("rewrite the fingerprints: %w", err))
	}
	return l.settle()
}
