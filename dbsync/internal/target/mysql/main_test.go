package mysql_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target/mysql"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

const (
	owner = "0123456789abcdef"
	null  = testdb.Null
)

var engines = []testdb.Engine{testdb.MySQL, testdb.MariaDB}

func TestMain(m *testing.M) { testdb.Main(m) }

// fixture is a session on a test's database.
type fixture struct {
	*testing.T
	target.Session
	db     *testdb.Database
	target target.Database
}

func onBoth(t *testing.T, test func(fixture)) {
	for _, engine := range engines {
		t.Run(string(engine), func(t *testing.T) {
			db := testdb.New(t, engine)
			test(open(t, db, db.URL, owner))
		})
	}
}

func open(t *testing.T, db *testdb.Database, url, owner string) fixture {
	t.Helper()
	f := fixture{T: t, db: db}
	var err error
	f.target, err = mysql.New(target.Config{URL: url, Owner: owner})
	f.ok(err)
	f.Session, err = f.target.Connect(t.Context())
	f.ok(err)
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func (f fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatalf("%.500v", err)
	}
}

func (f fixture) fails(err error, class target.Failure, text string) {
	f.Helper()
	if err == nil || f.target.Classify(err) != class || !strings.Contains(err.Error(), text) {
		f.Errorf("got %.300v, want class %d with %q", err, class, text)
	}
}

// counts returns a check of a call's count and error.
func (f fixture) counts(want int) func(int, error) {
	return func(got int, err error) {
		f.Helper()
		if f.ok(err); got != want {
			f.Errorf("counted %d rows, want %d", got, want)
		}
	}
}

// create commits, makes the table t with the given definition, and begins a transaction.
func (f fixture) create(definition string) *target.Table {
	f.Helper()
	f.ok(f.Commit(f.Context()))
	f.db.Exec(f.T, "DROP TABLE IF EXISTS t; CREATE TABLE t "+definition)
	name := event.TableName{Name: "t"}
	described, err := f.Describe(f.Context(), []event.TableName{name})
	f.ok(err)
	f.ok(f.Begin(f.Context()))
	d := described[name]
	return &target.Table{Name: name, Columns: d.Columns, Key: d.Key, Description: d}
}

// value runs a query within the session.
func (f fixture) value(query string) (value string) {
	f.Helper()
	f.ok(f.QueryRowContext(f.Context(), query).Scan(&value))
	return value
}

func (f fixture) expect(query, want string) {
	f.Helper()
	if got := f.value(query); got != want {
		f.Errorf("%s: got %q, want %q", query, got, want)
	}
}

func row(values ...string) (r event.Row) {
	for _, value := range values {
		if value == null {
			r = r.AppendHeader(event.Null, 0)
		} else {
			r = r.AppendString(event.Plain, value)
		}
	}
	return r
}

// numbered returns a row for each number in a range, which replaces # in the values.
func numbered(from, to int, values ...string) (rows []event.Row) {
	for i := from; i < to; i++ {
		rows = append(rows, row(strings.Split(strings.ReplaceAll(strings.Join(values, "\t"), "#", fmt.Sprint(i)), "\t")...))
	}
	return rows
}
