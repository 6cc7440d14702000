package convert

import (
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
)

var bigint = postgresTypes["bigint"]

func table(engine event.Engine, columns ...event.Column) *event.Table {
	for i := range columns {
		columns[i].Type = bigint
	}
	return &event.Table{TableName: event.TableName{Name: "t"}, Engine: engine, Columns: columns}
}

func TestColumnsMatchByName(t *testing.T) {
	source := table(event.Postgres, event.Column{Name: "g"}, event.Column{Name: "a"}, event.Column{Name: "u", Generated: "a", Unsent: true}, event.Column{Name: "id"})
	source.Key = []int{3}
	target := table(event.MySQL, event.Column{Name: "ID"}, event.Column{Name: "extra", NotNull: true, Default: "1"}, event.Column{Name: "a"}, event.Column{Name: "g", Generated: "a"})
	m, err := NewMapping(source, target, Rules{}, nil)
	if err != nil || len(m.Columns) != 2 || m.Columns[1].Name != "ID" || !slices.Equal(m.Key, []int{1}) {
		t.Fatalf("got %+v, %v", m, err)
	}
	absent := event.Row{}.AppendHeader(event.Absent, 0)
	for layout, row := range map[*event.Table]event.Row{
		source:            slices.Concat(rowOf("1"), absent, rowOf("3"), rowOf("4")),
		source.Streamed(): slices.Concat(rowOf("1"), absent, rowOf("4")),
	} {
		converter, err := m.Converter(layout)
		if err != nil || converter.Identity() {
			t.Fatal(err)
		}
		if got, err := converter.Append(nil, row); err != nil || !slices.Equal(got, slices.Concat(absent, rowOf("4"))) {
			t.Errorf("got %q, %v", got, err)
		}
	}
	source.Key = []int{0, 3}
	if m, err = NewMapping(source, target, Rules{}, nil); err != nil || m.Key != nil {
		t.Errorf("a key that is not written gave %+v, %v", m, err)
	}
}

func TestTablesThatCannotTakeTheRowsAreRefused(t *testing.T) {
	v := event.Column{Name: "v"}
	for want, tables := range map[string][2]*event.Table{
		`"t", column "v": the target table has no such`: {table(event.MySQL, v), table(event.Postgres, event.Column{Name: "V"})},
		"cannot tell its name":                          {table(event.Postgres, v, event.Column{Name: "V"}), table(event.SQLite, v)},
		"NOT NULL without a default":                    {table(event.MySQL, v), table(event.MySQL, v, event.Column{Name: "w", NotNull: true})},
		"stale":                                         {table(event.Postgres, event.Column{Name: "v", Generated: "1", Unsent: true}), table(event.Postgres, v)},
		"date cannot be stored":                         {tableOf("pg date"), tableOf("my int")},
		"interval(0)":                                   {tableOf("pg interval"), tableOf("pg interval(0)")},
		"bigint[] cannot be stored":                     {tableOf("pg bigint[]"), tableOf("pg integer[]")},
	} {
		if _, err := NewMapping(tables[0], tables[1], Rules{}, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := (Rules{NUL: "drop"}).Validate(); err == nil || !strings.Contains(err.Error(), `"strip"`) {
		t.Errorf("got %v", err)
	}
}

func TestRowsOfAnotherLayoutAreCheckedOrRefused(t *testing.T) {
	narrow := tableOf("pg numeric(5,2)")
	m, err := NewMapping(narrow, narrow, Rules{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	converter, err := m.Converter(tableOf("pg numeric"))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := converter.Append(nil, rowOf("1.005")); err == nil || converter.Identity() {
		t.Error("a value of the earlier type went unchecked")
	}
	for _, layout := range []*event.Table{table(event.Postgres), table(event.Postgres, event.Column{Name: "w"})} {
		if _, err := m.Converter(layout); err == nil {
			t.Errorf("took %+v", layout.Columns)
		}
	}
}

func TestNullNeverBecomesACountersNumber(t *testing.T) {
	converter, _ := converterOf(t, table(event.MySQL, event.Column{Name: "v"}), table(event.MySQL, event.Column{Name: "v", Counter: true}), Rules{})
	if _, err := converter.Append(nil, rowOf("N:")); err == nil || converter.Identity() {
		t.Error("NULL was let through")
	}
}

func TestKeysThatMayMergeOrAreLoose(t *testing.T) {
	for _, c := range []struct {
		from, fromCollation, to, toCollation string
		merges, loose                        bool
	}{
		{"pg bigint", "", "my int", "", false, false},
		{"li INTEGER", "", "pg bigint", "", false, false},
		{"li TEXT", "", "pg text", "", false, false},
		{"pg text", "", "my varchar(9)", "", false, false},
		{"pg uuid", "", "my char(36)", "ci", false, true},
		{"pg text", "", "my varchar(9)", "ci", true, true},
		{"my varchar(9)", "ci", "my varchar(9)", "ci", false, true},
		{"my varchar(9)", "ci", "my varchar(9)", "ai", true, true},
		{"my varchar(9)", "ci", "pg text", "", false, false},
		{"pg numeric", "", "pg numeric", "", false, true},
		{"pg text", "", "pg uuid", "", true, true},
		{"li ", "", "li ", "", false, true},
		{"li ", "", "pg text", "", true, true},
		{"li DATETIME", "", "pg timestamp", "", true, true},
	} {
		source, target := tableOf(c.from), tableOf(c.to)
		source.Key = []int{0}
		source.Columns[0].Collation, source.Columns[0].Loose = c.fromCollation, c.fromCollation != ""
		target.Columns[0].Collation, target.Columns[0].Loose = c.toCollation, c.toCollation != ""
		m, err := NewMapping(source, target, Rules{}, nil)
		if err != nil || m.KeyMayMerge != c.merges || m.KeyLoose != c.loose {
			t.Errorf("%+v: got %+v, %v", c, m, err)
		}
	}
}
