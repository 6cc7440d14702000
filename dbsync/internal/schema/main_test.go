package schema

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/convert"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target/mysql"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target/postgres"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target/sqlite"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

var engines = []testdb.Engine{testdb.Postgres, testdb.MySQL, testdb.MariaDB, testdb.SQLite}

// server is an empty database, reached both as a user and as the listener would.
type server struct {
	*testdb.Database
	Designer
	t       *testing.T
	session target.Session
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%.1000v", err)
	}
}

func newServer(t *testing.T, engine testdb.Engine) *server {
	t.Helper()
	db, open := testdb.New(t, engine), sqlite.New
	switch {
	case engine.IsPostgres():
		open = postgres.New
	case engine.IsMySQL():
		open = mysql.New
	}
	database, err := open(target.Config{URL: db.URL, Owner: "0123456789abcdef"})
	must(t, err)
	session, err := database.Connect(t.Context())
	must(t, err)
	t.Cleanup(func() { _ = session.Close() })
	designer := Designer{Engine: session.Server().Engine, Quoter: database, Place: database.Place, Attached: func(event.TableName) bool { return true }}
	return &server{db, designer, t, session}
}

func (s *server) run(statement string) {
	s.t.Helper()
	if statement == "" {
		return
	}
	if _, err := s.session.ExecContext(s.t.Context(), statement); err != nil {
		s.t.Fatalf("%v\n%.3000s", err, statement)
	}
}

func (s *server) describe(name string) *target.Description {
	s.t.Helper()
	placed := s.Place(event.TableName{Name: name})
	found, err := s.session.Describe(s.t.Context(), []event.TableName{placed})
	must(s.t, err)
	return found[placed]
}

func (s *server) design(source *event.Table) Blueprint {
	s.t.Helper()
	b, err := s.Design(source)
	must(s.t, err)
	return b
}

// build runs a whole Blueprint, and checks that the catalog lists its parts by their names.
func (s *server) build(name string, b Blueprint) {
	s.t.Helper()
	for _, object := range b.Requires {
		if s.Value(s.t, object.Exists) != "true" {
			s.run(object.Create)
		}
	}
	s.run(b.Create)
	for _, part := range slices.Concat(b.Indexes, b.ForeignKeys) {
		s.run(part.Build)
		s.run(part.Attach)
	}
	made := s.describe(name)
	for _, part := range b.Indexes {
		if !slices.ContainsFunc(made.Indexes, func(x event.Index) bool { return x.Name == part.Name }) {
			s.t.Errorf("the catalog lacks index %q", part.Name)
		}
	}
	for _, part := range b.ForeignKeys {
		if !slices.ContainsFunc(made.ForeignKeys, func(k event.ForeignKey) bool { return k.Name == part.Name }) {
			s.t.Errorf("the catalog lacks foreign key %q", part.Name)
		}
	}
}

// create makes a table of another server here, and returns the notes.
func (s *server) create(from *server, name string) string {
	s.t.Helper()
	b := s.design(from.describe(name).Table)
	s.build(name, b)
	return strings.Join(b.Notes, "\n")
}

func (s *server) inTransaction(work func() error) {
	s.t.Helper()
	must(s.t, s.session.Begin(s.t.Context()))
	must(s.t, work())
	must(s.t, s.session.Commit(s.t.Context()))
}

// read returns the rows that have the given rows' first values, in the order of those.
func (s *server) read(table *target.Table, keys []event.Row) (rows []event.Row) {
	s.t.Helper()
	all := make([]int, len(table.Columns))
	for i := range all {
		all[i] = i
	}
	s.inTransaction(func() error {
		for _, key := range keys {
			found, err := s.session.Select(s.t.Context(), table, []int{0}, all, []event.Row{key}, target.NoLimit)
			if rows = append(rows, found...); err != nil {
				return err
			}
		}
		return nil
	})
	return rows
}

// numbered returns the rows of a table whose first column counts from 1.
func (s *server) numbered(d *target.Description, count int) []event.Row {
	s.t.Helper()
	class := event.Plain
	if d.Engine == event.SQLite {
		class = event.Integer
	}
	keys := make([]event.Row, count)
	for i := range keys {
		keys[i] = keys[i].AppendString(class, string(rune('1'+i)))
		for range d.Columns[1:] {
			keys[i] = keys[i].AppendHeader(event.Absent, 0)
		}
	}
	return s.read(&target.Table{Name: d.TableName, Columns: d.Columns, Key: d.Key, Description: d}, keys)
}

// converted returns rows as a table takes them.
func converted(t *testing.T, from *event.Table, to *target.Description, rows []event.Row) (*target.Table, *convert.Converter, []event.Row) {
	t.Helper()
	mapping, err := convert.NewMapping(from, to.Table, convert.Rules{}, new(atomic.Uint64))
	must(t, err)
	converter, err := mapping.Converter(from)
	must(t, err)
	out := make([]event.Row, len(rows))
	for i, row := range rows {
		out[i], err = converter.Append(nil, row)
		must(t, err)
	}
	return &target.Table{Name: to.TableName, Columns: mapping.Columns, Key: mapping.Key, Description: to}, converter, out
}

// inEveryDirection runs a test for each source that has a definition, and each target.
func inEveryDirection(t *testing.T, define func(testdb.Engine) string, test func(t *testing.T, from, to *server)) {
	for _, source := range engines {
		if define(source) == "" {
			continue
		}
		t.Run(string(source), func(t *testing.T) {
			from := newServer(t, source)
			from.Exec(t, define(source))
			for _, engine := range engines {
				t.Run("to "+string(engine), func(t *testing.T) {
					here := *from
					here.t = t
					test(t, &here, newServer(t, engine))
				})
			}
		})
	}
}

func only(engine testdb.Engine, definition string) func(testdb.Engine) string {
	return func(e testdb.Engine) string { return map[testdb.Engine]string{engine: definition}[e] }
}

func (s *server) refuses(statement string) {
	s.t.Helper()
	if _, err := s.DB.Exec(statement); err == nil {
		s.t.Errorf("the target took %.200s", statement)
	}
}
