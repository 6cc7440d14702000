// Package dbsync is the DBSynchronizer: a listener that keeps tables in another database equal to
// the source's. It stores its position in the transaction that writes the rows, so each change is
// applied exactly once, and readers of the target never see part of a source transaction.
package dbsync

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/convert"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/schema"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target/mysql"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target/postgres"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target/sqlite"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/listener"
)

// settings are the listener's initialization parameters.
type settings struct {
	Target   string `yaml:"target" doc:"The URL of the database to write to." required:"true"`
	Password string `yaml:"password" doc:"The target's password, with no URL escapes, in place of the URL's."`
	// Existing says what to do with a target table that already holds rows.
	Existing string `yaml:"existing" doc:"Whether rows that a target table already holds are deleted or kept. By default they are refused." choices:"replace,keep"`
	// Schema says what to do when the source's tables change.
	Schema string `yaml:"schema" doc:"What a change to the source's schema does: follow alters the target but drops nothing, mirror also drops, hold waits for the operator." choices:"follow,mirror,hold"`
	Types  struct {
		convert.Rules    `yaml:",inline"`
		schema.Overrides `yaml:",inline"`
	} `yaml:"types" doc:"Overrides of the type mapping, and rules for values that do not fit."`
}

const (
	replaceExisting = "replace"
	keepExisting    = "keep"
)

// Synchronizer is the DBSynchronizer.
type Synchronizer struct {
	settings settings
	params   listener.Params
	source   listener.Source
	log      *slog.Logger
	// noRows is set if the listener starts without a copy.
	noRows bool
	// resends is set if a truncate only says that all rows follow again.
	resends  bool
	db       target.Database
	ledger   ledger
	sessions *sessions
	// tables holds the copied tables, and those of a copy in progress, by their source's names.
	tables   map[event.TableName]*table
	stream   stream
	compass  compass
	returned *returned

	conflicts, replacements atomic.Uint64
}

var _ interface {
	listener.Listener
	listener.Checker
	listener.Copier
	listener.Forgetter
	listener.Replayer
	listener.Reporter
} = (*Synchronizer)(nil)

// New is the listener.Factory of the type "dbsync".
func New(_ context.Context, params listener.Params) (listener.Listener, error) {
	s := &Synchronizer{params: params, source: params.Source, log: params.Log, noRows: params.NoRows, resends: params.Resends, returned: new(returned)}
	if err := params.Decode(&s.settings); err != nil {
		return nil, err
	}
	if err := s.settings.validate(); err != nil {
		return nil, err
	}
	owner := digest(params.Stream + "/" + params.Name)[:16]
	s.compass.orient(params)
	var err error
	if s.db, err = open(target.Config{URL: s.settings.Target, Password: s.settings.Password, Dir: params.Dir, Owner: owner, Trail: s.compass.trail}); err != nil {
		return nil, fmt.Errorf("target: %w", err)
	}
	s.ledger = ledger{db: s.db, owner: owner, stream: params.Stream, listener: params.Name}
	s.sessions = &sessions{db: s.db, connection: connection.New(s.db.Address(), s.reportRecovery())}
	return s, nil
}

// reportRecovery logs the end of the backlog that an outage of the target has left.
func (s *Synchronizer) reportRecovery() connection.StateListener {
	recovering := false
	return connection.StateFuncs{
		Alive: func(old connection.State, _ *connection.Connection) { recovering = old != connection.Undefined },
		AliveSync: func(connection.State, *connection.Connection) {
			if recovering {
				s.log.Info("the target has caught up since it was reconnected")
			}
		},
	}
}

func (s settings) validate() error {
	if s.Target == "" {
		return errors.New("the parameter target is missing: give the URL of the database to write to")
	}
	if s.Existing != "" && s.Existing != replaceExisting && s.Existing != keepExisting {
		return fmt.Errorf("existing is %q: write %s or %s", s.Existing, replaceExisting, keepExisting)
	}
	if !slices.Contains([]string{"", followSchema, mirrorSchema, holdSchema}, s.Schema) {
		return fmt.Errorf("schema is %q: write %s, %s or %s", s.Schema, followSchema, mirrorSchema, holdSchema)
	}
	return s.Types.Validate()
}

func open(config target.Config) (target.Database, error) {
	switch engine, err := dialect.EngineOf(config.URL); {
	case err != nil:
		return nil, err
	case engine == event.Postgres:
		return postgres.New(config)
	case engine == event.SQLite:
		return sqlite.New(config)
	default:
		return mysql.New(config)
	}
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

// ProcessEvents implements listener.Listener.
func (s *Synchronizer) ProcessEvents(ctx context.Context, batch event.Batch) error {
	if batch.IsCopy() {
		return s.sessions.explain(ctx, s.writeChunk(ctx, batch.Events))
	}
	if err := s.relay(ctx, batch, s.writeBatch); err != nil {
		return s.sessions.explain(ctx, s.offerToPark(err))
	}
	if batch.CaughtUp && !batch.Continues {
		s.sessions.connection.CaughtUp()
	}
	return nil
}

// Report implements listener.Reporter.
func (s *Synchronizer) Report() listener.Report {
	return listener.Report{Connection: s.sessions.connection.State(), Conflicts: s.conflicts.Load(), Replacements: s.replacements.Load()}
}

// Close abandons any unfinished transaction.
func (s *Synchronizer) Close() error {
	s.sessions.close()
	s.compass.close()
	return nil
}
