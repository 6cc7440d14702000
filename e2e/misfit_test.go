package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

// misfit is a value that the target cannot hold in the column v.
type misfit struct {
	table    string
	from, to engines
	// source is the column's type, and target the one in a table that is there already, if any.
	source, target string
	value          string
	cause          string
}

var misfits = []misfit{
	{"nan_decimal", postgres, mysqls, "numeric(8,2)", "", "'NaN'", "non_finite"},
	{"infinite_float", postgres, mysqls, "float8", "", "'-Infinity'", "non_finite"},
	{"infinite_time", postgres, mysqls, "timestamptz", "", "'infinity'", "non_finite"},
	{"before_christ", postgres, mysqls, "timestamptz", "", "'0044-03-15 00:00+00 BC'", "range"},
	{"five_digit_year", postgres, mysqls, "timestamptz", "", "'20244-01-01 00:00+00'", "range"},
	{"zero_date", mysqls, postgres, "date", "", "'0000-00-00'", "zero_dates"},
	{"zero_month", mysqls, postgres, "date", "", "'2021-00-15'", "zero_dates"},
	{"nul", mysqls, postgres, "varchar(9)", "", "concat('a', char(0), 'z')", "nul_in_text"},
	{"nul", sqlite, postgres, "text", "", "'a' || char(0) || 'z'", "nul_in_text"},
	{"real_in_integer", sqlite, servers, "integer", "", "2.5", "2.5"},
	{"text_in_integer", sqlite, servers, "integer", "", "'n/a'", "n/a"},

	{"narrow_integer", nil, servers, "int", "smallint", "40000", "range"},
	{"narrow_text", nil, servers, "varchar(9)", "varchar(3)", "'abc   '", "too long"},
	{"narrow_decimal", servers, servers, "decimal(9,4)", "decimal(9,2)", "1.2345", "rounded"},
	{"narrow_float", nil, servers, "double precision", "float(24)", "0.30000000000000004", "rounded"},
	{"narrow_time", postgres, postgres, "timestamp", "timestamp(0)", "'2024-01-01 00:00:00.5'", "rounded"},
	{"narrow_time", mysqls, mysqls, "datetime(6)", "datetime", "'2024-01-01 00:00:00.5'", "rounded"},
	{"narrow_charset", nil, mysqls, "varchar(9)", "varchar(9) CHARSET latin1", "'żółw'", "character set"},
	{"unsigned_as_real", mysqls, sqlite, "bigint unsigned", "real", "18446744073709551615", "18446744073709551615"},
	{"text_as_number", nil, sqlite, "varchar(9)", "integer", "'007'", "007"},
}

func (p *pair) sourceLenient(statements string) {
	p.Helper()
	if p.Source.Engine.IsMySQL() {
		statements = "SET sql_mode = ''; " + statements
	}
	p.Source.Exec(p, statements)
}

// awaitCopy waits until one listener of several has copied its table.
func (p *pair) awaitCopy(process *testnode.Process, name string) {
	p.Helper()
	process.WaitListener(p, name, "to be copied", func(l testnode.Listener) bool {
		return l.State == "running" && l.Copy.TablesDone == 1
	})
}

// awaitHold waits until one listener of several holds with all the phrases.
func (p *pair) awaitHold(process *testnode.Process, name string, phrases ...string) {
	p.Helper()
	process.WaitListener(p, name, fmt.Sprintf("to hold with %q", phrases), func(l testnode.Listener) bool {
		return l.State == "holding" && !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(l.Error, phrase) })
	})
}

func TestValueThatDoesNotFitHoldsUntilTheTargetIsMended(t *testing.T) {
	all := testdb.UsualAnd([]direction{{pg, pg}, {pg, my}, {ma, ma}, {ma, li}}, direction{my, pg}, direction{li, pg}, direction{li, ma})
	inDirections(t, all, func(p *pair) {
		cases := slices.DeleteFunc(slices.Clone(misfits), func(m misfit) bool {
			return !m.from.has(p.Source.Engine) || !m.to.has(p.Target.Engine)
		})
		const create = "CREATE TABLE %s (id int PRIMARY KEY, v %s)"
		var listeners []listener
		for _, m := range cases {
			for _, way := range []string{copied, stepwise} {
				listeners = append(listeners, listener{table: way + m.table})
				p.Source.Exec(p, fmt.Sprintf(create, way+m.table, m.source))
				if m.target != "" {
					p.Target.Exec(p, fmt.Sprintf(create, way+m.table, m.target))
				}
			}
		}
		insert := func(way string, m misfit) {
			p.sourceLenient(fmt.Sprintf("BEGIN; INSERT INTO %s VALUES (1, NULL); INSERT INTO %[1]s VALUES (7, %s); COMMIT", way+m.table, m.value))
		}
		for _, m := range cases {
			insert(copied, m)
		}
		process := p.run(listeners...)
		for _, m := range cases {
			p.awaitCopy(process, stepwise+m.table)
			insert(stepwise, m)
			p.Source.Exec(p, "INSERT INTO "+stepwise+m.table+" VALUES (8, NULL)")
		}
		for _, m := range cases {
			for _, way := range []string{copied, stepwise} {
				p.awaitHold(process, way+m.table, way+m.table, "id=7", `"v"`, m.cause)
			}
			p.Expect("SELECT id FROM "+stepwise+m.table+" UNION ALL SELECT id FROM "+copied+m.table+" WHERE id = 7", "")
		}
		if p.Target.Engine == li {
			return // it cannot change a column's type
		}

		for _, l := range listeners {
			switch {
			case p.Target.Engine.IsMySQL():
				p.Target.Exec(p, "ALTER TABLE "+l.table+" MODIFY v text CHARSET utf8mb4")
			case strings.HasSuffix(l.table, "_nul"):
				p.Target.Exec(p, "ALTER TABLE "+l.table+" ALTER v TYPE bytea USING v::bytea")
			default:
				p.Target.Exec(p, "ALTER TABLE "+l.table+" ALTER v TYPE text")
			}
		}
		process.Wait(p)
		p.Equal()
	})
}

func TestKeysThatTheTargetTakesForEqualAreNeverMerged(t *testing.T) {
	inDirections(t, []direction{{pg, my}, {li, ma}}, func(p *pair) {
		for _, table := range []string{"copied", "streamed"} {
			p.Source.Exec(p, "CREATE TABLE "+table+" (k varchar(9) PRIMARY KEY, v int); INSERT INTO "+table+" VALUES ('x', 1)")
			p.Target.Exec(p, "CREATE TABLE "+table+" (k varchar(9) COLLATE utf8mb4_general_ci PRIMARY KEY, v int)")
		}
		p.Source.Exec(p, "INSERT INTO copied VALUES ('X', 2)")
		process := p.run(listener{table: "copied"}, listener{table: "streamed"})
		p.awaitCopy(process, "streamed")
		p.Source.Exec(p, "INSERT INTO streamed VALUES ('x ', 3)")
		p.awaitHold(process, "copied", "copied, key (k=")
		p.awaitHold(process, "streamed", `streamed, key (k="x ")`)
		p.Expect("SELECT * FROM streamed", "x,1")
	})
}

func TestTypesParameterChoosesTypesAndCountsReplacements(t *testing.T) {
	const declared = "SELECT data_type FROM information_schema.columns WHERE table_name = '@' AND column_name = 'v'"
	cases := []struct {
		table                string
		from                 engines
		column, value, types string
		query, want          string
		replacements         int
	}{
		{"date_null", mysqls, "date", "'0000-00-00'", `zero_dates: "null"`, "SELECT v FROM @", "<NULL> <NULL>", 2},
		{"date_epoch", mysqls, "date NOT NULL", "'2021-00-15'", "zero_dates: epoch", "SELECT v::text FROM @", "1970-01-01 1970-01-01", 2},
		{"nul_strip", mysqls, "text", "concat('a', char(0), 'z')", "nul_in_text: strip", "SELECT v FROM @", "az az", 2},
		{"nul_replace", mysqls, "text", "concat('a', char(0), 'z')", "nul_in_text: replace", "SELECT v FROM @", "a\uFFFDz a\uFFFDz", 2},
		{"by_type", mysqls, "tinyint(1)", "1", `types: {"tinyint(1)": boolean}`, declared, "boolean", 0},
		{"nan_null", postgres, "float8", "'NaN'", `non_finite: "null"`, "SELECT v FROM @", "<NULL> <NULL>", 2},
		{"nan_zero", postgres, "float8", "'Infinity'", "non_finite: zero", "SELECT v FROM @", "0 0", 2},
		{"by_column", postgres, "numeric", "'NaN'", `columns: {by_column.v: varchar(40)}`, "SELECT v FROM @", "NaN NaN", 0},
	}
	inDirections(t, []direction{{ma, pg}, {pg, ma}}, func(p *pair) {
		var listeners []listener
		for _, c := range cases {
			if c.from.has(p.Source.Engine) {
				p.sourceLenient(fmt.Sprintf("CREATE TABLE %s (id int PRIMARY KEY, v %s); INSERT INTO %[1]s VALUES (1, %[3]s)", c.table, c.column, c.value))
				listeners = append(listeners, listener{c.table, "types: {" + c.types + "}"})
			}
		}
		process := p.run(listeners...)
		process.Wait(p)
		for _, l := range listeners {
			p.sourceLenient(fmt.Sprintf("INSERT INTO %s SELECT 2, v FROM %[1]s", l.table))
		}
		process.Settle(p)
		for _, c := range cases {
			if c.from.has(p.Source.Engine) {
				p.Expect(prefixed(c.query, c.table), c.want)
				if got := listenerOf(process.Status(p), c.table).Replacements; got != c.replacements {
					p.Errorf("%s: the status counts %d replacements, want %d", c.table, got, c.replacements)
				}
			}
		}
	})
}
