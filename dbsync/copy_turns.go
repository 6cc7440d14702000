package dbsync

import (
	"context"
	"sync"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// sharedFile lets a listener and its stage write to one SQLite file.
type sharedFile struct {
	// turn is full while a transaction is open. The file's own lock is not fair, so a stage would
	// keep the stream from ever writing.
	turn chan struct{}
	// births gives, for a version of the schema that a stage has made, the version before its changes.
	// Every table's birth is that version, and a stage makes none of the listener's tables anew.
	births sync.Map
}

func (f *sharedFile) birth(version string) string {
	if earlier, staged := f.births.Load(version); staged {
		return earlier.(string)
	}
	return version
}

// takingTurns is a session on a sharedFile.
type takingTurns struct {
	target.Session
	*sharedFile
	has bool
	// ofStage is set in a stage, and version is then that of the schema as the transaction began.
	ofStage bool
	version string
}

func (t *takingTurns) readVersion(ctx context.Context) (version string, err error) {
	if t.ofStage {
		err = t.QueryRowContext(ctx, "PRAGMA schema_version").Scan(&version)
	}
	return version, err
}

func (t *takingTurns) Begin(ctx context.Context) (err error) {
	if !t.has {
		select {
		case t.turn <- struct{}{}:
			t.has = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if err = t.Session.Begin(ctx); err == nil {
		t.version, err = t.readVersion(ctx)
	}
	if err != nil {
		t.yield()
	}
	return err
}

func (t *takingTurns) yield() {
	if t.has {
		t.has = false
		<-t.turn
	}
}

func (t *takingTurns) Commit(ctx context.Context) error {
	defer t.yield()
	version, err := t.readVersion(ctx)
	if err != nil {
		return err
	}
	if version == t.version {
		return t.Session.Commit(ctx)
	}
	t.births.Store(version, t.birth(t.version))
	if err = t.Session.Commit(ctx); err != nil {
		t.births.Delete(version)
	}
	return err
}

func (t *takingTurns) Rollback(ctx context.Context) error {
	defer t.yield()
	return t.Session.Rollback(ctx)
}

func (t *takingTurns) Close() error {
	defer t.yield()
	return t.Session.Close()
}

func (t *takingTurns) Stamps(ctx context.Context, names []event.TableName) ([]dialect.Stamp, error) {
	stamps, err := t.Session.Stamps(ctx, names)
	for i := range stamps {
		stamps[i].Birth = t.birth(stamps[i].Birth)
	}
	return stamps, err
}
