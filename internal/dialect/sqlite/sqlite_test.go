package sqlite

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func create(t *testing.T, path, statements string) *Conn {
	t.Helper()
	conn, err := OpenOrCreate(t.Context(), path)
	must(t, err)
	t.Cleanup(func() { must(t, conn.Close()) })
	_, err = conn.ExecContext(t.Context(), statements)
	must(t, err)
	return conn
}

func TestFileIsFoundUnderAnyName(t *testing.T) {
	dir, name := t.TempDir(), "a b?mode=ro#%41'é.db"
	path, err := Path("sqlite:"+name, dir)
	must(t, err)
	if _, err := Open(t.Context(), path); !connection.IsRejected(err) {
		t.Fatalf("opening a missing file: %v", err)
	}
	conn := create(t, path, "CREATE TABLE t(a)")
	link := filepath.Join(dir, "link.db")
	must(t, os.Link(filepath.Join(dir, name), link))
	equal(t, create(t, link, "SELECT * FROM t").Identity(), conn.Identity())
	if create(t, filepath.Join(dir, "other.db"), "SELECT 1").Identity() == conn.Identity() {
		t.Error("two files have one identity")
	}
}

func TestFileThatIsNoDatabaseIsRejected(t *testing.T) {
	path := filepath.Join(t.TempDir(), "notes.txt")
	must(t, os.WriteFile(path, []byte(strings.Repeat("text ", 100)), 0o600))
	if _, err := Open(t.Context(), path); !connection.IsRejected(err) {
		t.Fatal(err)
	}
}

func TestValuesKeepTheirStorageClass(t *testing.T) {
	conn := create(t, filepath.Join(t.TempDir(), "t.db"), "CREATE TABLE t(x, d DATETIME DEFAULT '2020-01-02T03:04:05Z')")
	for class, texts := range map[event.Class][]string{
		event.Null:    {""},
		event.Integer: {"-9223372036854775808", "9007199254740993"},
		event.Real:    {"1", "-0", "0.30000000000000004", "5e-324", "Infinity", "-Infinity"},
		event.Text:    {"", "a\x00z", "1", "\xff"},
		event.Blob:    {"", "\x00"},
	} {
		for _, text := range texts {
			want := event.Row(nil).AppendString(class, text).AppendString(event.Text, "2020-01-02T03:04:05Z")
			var got event.Row
			must(t, conn.Each(t.Context(), func(row event.Row) error {
				got = append(got, row...)
				return nil
			}, "INSERT INTO t(x) VALUES (?) RETURNING x, d", want.At(0)))
			equal(t, got, want)
		}
	}
	if err := conn.Each(t.Context(), nil, "SELECT ?", event.Value{Class: event.Real, Data: []byte("NaN")}); !errors.Is(err, ErrValue) {
		t.Errorf("binding NaN: %v", err)
	}
}

func TestDescribeReadsTheWholeDefinition(t *testing.T) {
	conn := create(t, filepath.Join(t.TempDir(), "t.db"), `
		CREATE TABLE Parent(Id INTEGER PRIMARY KEY);
		CREATE TABLE "a(b"( -- CHECK (no),
			[k,1] varchar(9) COLLATE NOCASE, "check" BOOLEAN NOT NULL DEFAULT yes CONSTRAINT sane CHECK ("check" <> ')'),
			p int REFERENCES parent ON DELETE CASCADE, at DATETIME DEFAULT (datetime('now')), g AS (p /* twice */ * 2.5) UNIQUE,
			PRIMARY KEY (p, [k,1]), CONSTRAINT fk FOREIGN KEY (at) REFERENCES parent(id) DEFERRABLE INITIALLY DEFERRED
		) without rowid;
		CREATE UNIQUE INDEX low ON "a(b"(lower(at) DESC) WHERE "a(b".p > 0;
		CREATE TRIGGER audit AFTER INSERT ON "A(B" BEGIN SELECT 1; END`)
	tables, err := Describe(t.Context(), conn, []event.TableName{{Name: "a(b"}, {Name: "missing"}, {Name: "Parent"}})
	must(t, err)
	parent := event.TableName{Name: "Parent"}
	equal(t, *tables[0], event.Table{
		TableName: event.TableName{Name: "a(b"}, Engine: event.SQLite, Key: []int{2, 0}, Options: "WITHOUT ROWID", Extras: []string{"trigger audit"},
		Columns: []event.Column{
			{Name: "k,1", Type: event.Type{Kind: event.KindText, Native: "varchar(9)"}, NotNull: true, Collation: "NOCASE", Loose: true},
			{Name: "check", Type: event.Type{Kind: event.KindBool, Native: "BOOLEAN"}, NotNull: true, Default: "'yes'"},
			{Name: "p", Type: event.Type{Kind: event.KindInt, Native: "INT", Size: 64}, NotNull: true},
			{Name: "at", Type: event.Type{Kind: event.KindTimestamp, Native: "DATETIME", Scale: 6}, Default: "(datetime('now'))"},
			{Name: "g", Type: event.Type{Kind: event.KindAny}, Generated: "p * 2.5", Virtual: true},
		},
		Indexes: []event.Index{
			{Name: "a(b_pkey", Columns: []string{"p", "k,1"}, Primary: true, Unique: true, Constraint: true, Native: `PRIMARY KEY ("p", "k,1")`},
			{Name: "low", Unique: true, Native: "(lower(at) DESC) WHERE p > 0"},
			{Name: "a(b_key_1", Columns: []string{"g"}, Unique: true, Constraint: true, Native: `UNIQUE ("g")`},
		},
		Checks: []event.Check{{Name: "sane", Expression: `"check" <> ')'`}},
		ForeignKeys: []event.ForeignKey{
			{Columns: []string{"p"}, Parent: parent, ParentColumns: []string{"Id"}, OnDelete: event.Cascade},
			{Name: "fk", Columns: []string{"at"}, Parent: parent, ParentColumns: []string{"Id"}, Deferrable: true, Deferred: true},
		},
	})
	equal(t, tables[1].Columns[0].Counter, true)
}

func TestSwitchingToWALWaitsForAWriter(t *testing.T) {
	path := filepath.Join(t.TempDir(), "busy.db")
	var conns [2]*Conn
	for i := range conns {
		var err error
		if conns[i], err = OpenOrCreate(t.Context(), path); err != nil {
			t.Fatal(err)
		}
		defer conns[i].Close()
	}
	if _, err := conns[0].ExecContext(t.Context(), "CREATE TABLE t (v); BEGIN IMMEDIATE; INSERT INTO t VALUES (1)"); err != nil {
		t.Fatal(err)
	}
	committed := make(chan error)
	time.AfterFunc(100*time.Millisecond, func() {
		_, err := conns[0].ExecContext(t.Context(), "COMMIT")
		committed <- err
	})
	if err := errors.Join(conns[1].UseWAL(t.Context()), <-committed); err != nil {
		t.Error(err)
	}
}
