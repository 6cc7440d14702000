package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
)

var errUnwritable = errors.New("cannot write to table")

type session struct {
	*sqlite.Conn
	config target.Config
	// leave takes back the sign that the owner is connected.
	leave func()
	// trail is that of the transaction, if a stream captures the file.
	trail    event.Trail
	equipped bool
	writers  map[event.TableName]*tableWriter
	// writing is set within a transaction. The pedigree is then that of its start.
	writing  bool
	pedigree *pedigree
}

func (s *session) Server() target.Server {
	return target.Server{Engine: event.SQLite, Identity: s.Identity()}
}

// equip readies the session for writing. One that only reads leaves the file as it is.
func (s *session) equip(ctx context.Context) error {
	if s.equipped {
		return nil
	}
	if s.LacksTriggers() {
		if err := s.ForgetSchema(ctx); err != nil {
			return err
		}
	}
	// The page cache takes about twice its size, and lies outside Go's memory limit.
	_, err := s.ExecContext(ctx, "PRAGMA query_only = OFF; PRAGMA synchronous = FULL; PRAGMA cache_size = -12288; PRAGMA journal_size_limit = 67108864")
	if err == nil {
		err = s.UseWAL(ctx)
	}
	s.equipped = err == nil
	return err
}

func (s *session) Begin(ctx context.Context) error {
	if err := s.equip(ctx); err != nil {
		return err
	}
	trail := s.config.TrailOf(ctx)
	if _, err := s.ExecContext(ctx, "BEGIN IMMEDIATE"); err != nil {
		return err
	}
	err := s.trace(ctx)
	if err == nil {
		err = s.beginMarked(ctx, trail)
	}
	if err != nil {
		return errors.Join(err, s.Rollback(ctx))
	}
	s.writing = true
	return nil
}

func (s *session) Commit(ctx context.Context) error {
	s.writing = false
	err := s.savePedigree(ctx)
	if err == nil {
		err = s.mark(ctx, s.trail.Mark())
	}
	if err != nil {
		return errors.Join(err, s.Rollback(ctx))
	}
	if _, err := s.ExecContext(ctx, "COMMIT"); err != nil {
		return err
	}
	return s.CheckFile()
}

func (s *session) Rollback(ctx context.Context) error {
	s.writing = false
	_, err := s.ExecContext(ctx, "ROLLBACK")
	if err != nil && strings.Contains(err.Error(), "no transaction is active") {
		return nil // some errors, such as a full disk, roll back by themselves
	}
	return err
}

func (s *session) Describe(ctx context.Context, names []event.TableName) (map[event.TableName]*target.Description, error) {
	definitions, err := sqlite.DefineAll(ctx, s, names)
	if err != nil {
		return nil, err
	}
	var parents []string
	err = dialect.EachRow(ctx, s, func(rows *sql.Rows) error {
		parents = append(parents, "")
		return rows.Scan(&parents[len(parents)-1])
	}, `SELECT DISTINCT f."table" FROM sqlite_master m, pragma_foreign_key_list(m.name) f WHERE m.type = 'table' AND m.rootpage > 0`)
	found := map[event.TableName]*target.Description{}
	for _, name := range names {
		named := func(other string) bool { return sqlite.SameName(other, name.Name) }
		if len(definitions) == 0 || !named(definitions[0].Name) {
			continue
		}
		d := definitions[0]
		description := &target.Description{Table: d.Table, Reacts: len(d.Triggers) > 0, Referenced: slices.ContainsFunc(parents, named), Counters: countersOf(d.Table)}
		for _, trigger := range d.Triggers {
			description.Triggers = append(description.Triggers, target.Trigger{Name: trigger.Name, Body: trigger.Statement})
		}
		found[name], definitions = description, definitions[1:]
	}
	return found, err
}

func (s *session) hasTable(ctx context.Context, name string) (exists bool, err error) {
	err = s.QueryRowContext(ctx, "SELECT count(*) > 0 FROM pragma_table_info(?)", name).Scan(&exists)
	return exists, err
}

func (s *session) Close() error {
	defer s.leave()
	return s.Conn.Close()
}

func (s *session) writer(ctx context.Context, t *target.Table) (*tableWriter, error) {
	if w := s.writers[t.Name]; w != nil {
		if w.table == t {
			return w, nil
		}
		w.closeStatements()
	}
	definition, err := sqlite.Define(ctx, s, t.Name.Name)
	if err != nil {
		return nil, err
	}
	if definition == nil {
		return nil, fmt.Errorf("%w %q: it is missing or is not an ordinary table; create it, or copy it again", errUnwritable, t.Name)
	}
	s.writers[t.Name] = newTableWriter(s.Conn, t, definition)
	return s.writers[t.Name], nil
}
