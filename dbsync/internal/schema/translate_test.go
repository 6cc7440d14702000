package schema

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

func designerFor(engine event.Engine) Designer {
	return Designer{Engine: engine, Quoter: postgres.Quoter, Place: func(name event.TableName) event.TableName { return name }}
}

func checkedTable(engine event.Engine, check string) *event.Table {
	return &event.Table{TableName: event.TableName{Name: "t"}, Engine: engine, Checks: []event.Check{{Expression: check}}, Columns: []event.Column{
		{Name: "i", Type: event.Type{Kind: event.KindInt, Size: 32}},
		{Name: "big", Type: event.Type{Kind: event.KindInt, Size: 64}},
		{Name: "d", Type: event.Type{Kind: event.KindDecimal, Size: 8, Scale: 2}},
		{Name: "long", Type: event.Type{Kind: event.KindDecimal, Size: 30}},
		{Name: "f", Type: event.Type{Kind: event.KindFloat, Size: 32}},
		{Name: "s", Type: event.Type{Kind: event.KindText}},
		{Name: "ci", Type: event.Type{Kind: event.KindText}, Loose: true},
		{Name: "c", Type: event.Type{Kind: event.KindText, Size: 3, Fixed: true}},
		{Name: "day", Type: event.Type{Kind: event.KindDate}},
	}}
}

func TestChecksCarryOverOnlyIfTheyMeanTheSame(t *testing.T) {
	const pg, my, lite = event.Postgres, event.MySQL, event.SQLite
	for _, c := range []struct {
		from, to    event.Engine
		check, want string
	}{
		{pg, my, `(d > ('-1'::integer)::numeric)`, `("d" > -1)`},
		{pg, my, `((s)::text <> ALL ((ARRAY['a'::character varying])::text[]))`, `(NOT ("s" IN ('a')))`},
		{pg, my, `(f >= (0)::double precision)`, `("f" >= 0)`},
		{pg, my, `((d * (i)::numeric) < 1.5)`, `(("d" * "i") < 1.5)`},
		{my, pg, "(`i` * `i` > 0)", `((CAST("i" AS numeric) * "i") > 0)`},
		{my, pg, "not `i` = 1 or `day` is not null and `i` - -1 not between 1 and 2",
			`((NOT ("i" = 1)) OR ((NOT ("day" IS NULL)) AND (NOT (((CAST("i" AS numeric) - -1) >= 1) AND ((CAST("i" AS numeric) - -1) <= 2)))))`},
		{pg, lite, `((d * 3) <= 0.3)`, ""},
		{pg, lite, `(long > 5)`, ""},
		{pg, my, `(f > 0.1)`, ""},
		{pg, my, `((d)::integer = 1)`, ""},
		{pg, my, `((d)::numeric(8,1) = 1)`, ""},
		{pg, my, `(((big)::numeric * big) > 0)`, ""},
		{pg, my, `((i / 2) = 1)`, ""},
		{pg, my, `(s > 'a'::text)`, ""},
		{pg, my, `(c = 'a '::bpchar)`, ""},
		{pg, my, `(day > '2020-01-01'::date)`, ""},
		{my, pg, "(`ci` in (_utf8mb4'a'))", ""},
		{my, pg, "(`s` <> 'a\\n')", ""},
		{my, pg, "`i`", ""},
		{lite, pg, `s = 1`, ""},
		{lite, pg, `i > 1 --1`, ""},
		{lite, pg, `i > 1); DROP TABLE t; --`, ""},
	} {
		b, err := designerFor(c.to).Design(checkedTable(c.from, c.check))
		must(t, err)
		_, got, _ := strings.Cut(b.Create, "CHECK (")
		if got, _, _ = strings.Cut(got, ")\n"); got != c.want {
			t.Errorf("%s from %s to %s:\n got %s\nwant %s", c.check, c.from, c.to, got, c.want)
		}
	}
}

func TestAnyCheckIsCarriedOverOrNoted(t *testing.T) {
	words := strings.Fields(`i s d ( ) [ ] , :: . text ARRAY ANY = <> - + * 1 1.5 'a' NOT AND IS NULL IN BETWEEN ' "`)
	rapid.Check(t, func(t *rapid.T) {
		check := strings.Join(rapid.SliceOfN(rapid.SampledFrom(words), 0, 9).Draw(t, "words"), " ")
		b, err := designerFor(event.SQLite).Design(checkedTable(event.Postgres, check))
		if err != nil || strings.Contains(b.Create, "CHECK") == strings.Contains(strings.Join(b.Notes, ""), "The check") {
			t.Fatalf("%v: %+v", err, b)
		}
	})
}

func TestIndexNamesFitAndNeverCollide(t *testing.T) {
	names := map[string]bool{}
	long := strings.Repeat("é", 30)
	for _, table := range []string{"a", "a_b", long + "1", long + "2"} {
		source := checkedTable(event.MySQL, "")
		source.Name = table
		for _, index := range []string{"c", "b_c", "a_c", long + "x", long + "y"} {
			source.Indexes = append(source.Indexes, event.Index{Name: index, Columns: []string{"i"}})
		}
		source.Indexes = append(source.Indexes, event.Index{Name: "PRIMARY", Primary: true, Unique: true, Columns: []string{"i"}})
		source.Key = []int{0}
		b, err := designerFor(event.Postgres).Design(source)
		must(t, err)
		for _, part := range b.Indexes {
			if names[part.Name] || len(part.Name) > 63 || part.Name != strings.ToValidUTF8(part.Name, "") {
				t.Errorf("bad name %q", part.Name)
			}
			names[part.Name] = true
		}
	}
}

func TestNamesThatTheTargetCannotKeepAreErrors(t *testing.T) {
	for _, c := range []struct {
		engine              event.Engine
		table, column, want string
	}{
		{event.Postgres, strings.Repeat("é", 32), "x", "rename the table"},
		{event.MySQL, "t", strings.Repeat("a", 65), "too long"},
		{event.SQLite, "t", "BIG", "apart"},
	} {
		source := checkedTable(event.MariaDB, "")
		source.Name, source.Columns[0].Name = c.table, c.column
		if _, err := designerFor(c.engine).Design(source); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
