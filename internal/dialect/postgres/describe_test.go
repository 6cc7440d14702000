package postgres

import (
	"reflect"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func describe(t *testing.T, db *testdb.Database, names ...string) []*event.Table {
	t.Helper()
	conn := connect(t, db.URL)
	_, err := conn.ExecContext(t.Context(), "BEGIN;"+SetLocal(Settings(conn.Version)...))
	must(t, err)
	var wanted []event.TableName
	for _, name := range names {
		wanted = append(wanted, event.TableName{Name: name})
	}
	tables, err := Describe(t.Context(), conn, wanted)
	must(t, err)
	return tables
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func onEachVersion(t *testing.T, test func(*testing.T, *testdb.Database)) {
	for _, engine := range []testdb.Engine{testdb.Postgres, testdb.OldestPostgres} {
		t.Run(string(engine), func(t *testing.T) { test(t, testdb.New(t, engine)) })
	}
}

func TestTypesMapToTheNeutralModel(t *testing.T) {
	onEachVersion(t, func(t *testing.T, db *testdb.Database) {
		db.Exec(t, `CREATE TYPE hue AS ENUM ('red', 'it''s'); CREATE DOMAIN short AS varchar(5); CREATE DOMAIN shorter AS short;
			CREATE TABLE t (a int, b numeric(8,2), c char(3), d timestamptz, e time(2), f hue, g shorter, h char(2)[], i bit(3), j timetz)`)
		var got []event.Type
		for _, c := range describe(t, db, "t")[0].Columns {
			got = append(got, c.Type)
		}
		same(t, got, []event.Type{
			{Kind: event.KindInt, Native: "integer", Base: "integer", Size: 32},
			{Kind: event.KindDecimal, Native: "numeric(8,2)", Base: "numeric", Size: 8, Scale: 2},
			{Kind: event.KindText, Native: "character(3)", Base: "bpchar", Size: 3, Fixed: true},
			{Kind: event.KindInstant, Native: "timestamp with time zone", Base: "timestamp with time zone", Scale: 6},
			{Kind: event.KindTime, Native: "time(2) without time zone", Base: "time without time zone", Scale: 2},
			{Kind: event.KindEnum, Native: "public.hue", Base: "public.hue", Labels: []string{"red", "it's"}},
			{Kind: event.KindText, Native: "public.shorter", Base: "character varying", Size: 5},
			{Kind: event.KindArray, Native: "character(2)[]", Base: "bpchar[]"},
			{Kind: event.KindBits, Native: "bit(3)", Base: `"bit"`, Size: 3, Fixed: true},
			{Kind: event.KindOther, Native: "time with time zone", Base: "time with time zone"},
		})
	})
}

func TestDescribeGivesWholeDefinitions(t *testing.T) {
	onEachVersion(t, func(t *testing.T, db *testdb.Database) {
		db.Exec(t, `CREATE TABLE parent (id int PRIMARY KEY DEFERRABLE, code int NOT NULL UNIQUE) ;
			CREATE TABLE parts (id int, code int NOT NULL) PARTITION BY RANGE (code);
			CREATE UNIQUE INDEX by_code ON parts (code) INCLUDE (id); ALTER TABLE parts REPLICA IDENTITY USING INDEX by_code;
			CREATE TABLE "Odd ""t" (id serial PRIMARY KEY, no int GENERATED ALWAYS AS IDENTITY, s text COLLATE "C" DEFAULT 'x',
				p int CONSTRAINT up REFERENCES parent (code) ON DELETE CASCADE CONSTRAINT positive CHECK (p > 0),
				twice int GENERATED ALWAYS AS (p * 2) STORED);
			CREATE INDEX lowered ON "Odd ""t" (lower(s)); ALTER TABLE "Odd ""t" ADD CONSTRAINT later CHECK (p > 5) NOT VALID`)
		tables := describe(t, db, `Odd "t`, "missing", "parent", "parts")
		same(t, len(tables), 3)
		odd := tables[0]
		for i := range odd.Columns {
			odd.Columns[i].Type = event.Type{}
		}
		same(t, odd, &event.Table{
			TableName: event.TableName{Schema: "public", Name: `Odd "t`}, Engine: event.Postgres, Key: []int{0},
			Columns: []event.Column{
				{Name: "id", NotNull: true, Counter: true},
				{Name: "no", NotNull: true, Counter: true, Options: AlwaysIdentity},
				{Name: "s", Default: "'x'::text", Collation: `"C"`},
				{Name: "p"},
				{Name: "twice", Generated: "(p * 2)", Unsent: db.Engine == testdb.OldestPostgres},
			},
			Indexes: []event.Index{
				{Name: `Odd "t_pkey`, Columns: []string{"id"}, Primary: true, Unique: true, Constraint: true, Native: "PRIMARY KEY (id)"},
				{Name: "lowered", Native: "USING btree (lower(s))"},
			},
			Checks: []event.Check{{Name: "positive", Expression: "(p > 0)"}},
			ForeignKeys: []event.ForeignKey{{Name: "up", Columns: []string{"p"}, Parent: tables[1].TableName,
				ParentColumns: []string{"code"}, OnDelete: event.Cascade}},
			Extras: []string{"unvalidated constraint later"},
		})
		same(t, tables[1].Key, nil)
		same(t, tables[2].Key, []int{1})
		same(t, tables[2].Indexes, []event.Index{{Name: "by_code", Columns: []string{"code"}, Unique: true, Native: "USING btree (code) INCLUDE (id)"}})
		same(t, tables[2].Extras, []string{"partitioning by RANGE (code)"})
	})
}

func TestRequiredObjectsRebuildInOrder(t *testing.T) {
	onEachVersion(t, func(t *testing.T, db *testdb.Database) {
		const table = `CREATE TABLE t (n bigint DEFAULT nextval('other.numbers'), p pair[], r span_multirange, c citext,
			s text COLLATE plain, k int, EXCLUDE USING gist (k WITH =))`
		db.Exec(t, `CREATE SCHEMA other; CREATE EXTENSION citext; CREATE EXTENSION btree_gist; CREATE SEQUENCE other.numbers START 7;
			CREATE COLLATION plain (locale = 'C'); CREATE TYPE pair AS (x int); CREATE TYPE other.hue AS ENUM ('red');
			CREATE DOMAIN warm AS other.hue NOT NULL DEFAULT 'red' CHECK (VALUE = 'red'); ALTER TYPE pair ADD ATTRIBUTE h warm;
			CREATE TYPE span AS RANGE (subtype = text); CREATE TYPE unused AS ENUM ();`+table)
		original := describe(t, db, "t")[0]
		same(t, len(original.Requires), 8)
		same(t, original.Columns[3].Loose, true)
		rebuilt := testdb.New(t, db.Engine)
		for _, object := range original.Requires {
			rebuilt.Exec(t, "CREATE SCHEMA IF NOT EXISTS "+Quoter.Name(object.Schema))
			same(t, rebuilt.Value(t, object.Exists), "false")
			rebuilt.Exec(t, object.Create)
			same(t, rebuilt.Value(t, object.Exists), "true")
			if strings.Contains(object.Create, "unused") {
				t.Errorf("not needed: %s", object.Create)
			}
		}
		rebuilt.Exec(t, table)
		same(t, describe(t, rebuilt, "t")[0].Columns, original.Columns)
	})
}
