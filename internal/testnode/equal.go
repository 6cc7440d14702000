package testnode

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// Equal fails the test unless [Diff] finds the tables equal.
func Equal(t testing.TB, source, target *testdb.Database, tables ...string) {
	t.Helper()
	testdb.Must(t, Diff(source, target, tables...))
}

// Diff describes how the target's tables differ from the source's, and is nil if they hold the
// same rows, each as many times. With no names it takes all the source's tables. A name is
// unquoted, and may begin with a PostgreSQL schema. Columns that only the target has are ignored.
//
// Columns of one type on one engine must be spelled alike. For others it disregards how booleans,
// numbers, times and JSON are spelled, but never a digit.
func Diff(source, target *testdb.Database, tables ...string) (err error) {
	if len(tables) == 0 {
		if tables, err = Tables(source); err != nil {
			return err
		}
		if len(tables) == 0 {
			return errors.New("the source has no tables to compare")
		}
	}
	return withSession(source, func(from session) error {
		return withSession(target, func(to session) (err error) {
			for _, name := range tables {
				if difference := diffTable(from, to, name); difference != nil {
					err = errors.Join(err, fmt.Errorf("table %s, %s to %s: %w", name, source.Engine, target.Engine, difference))
				}
			}
			return err
		})
	})
}

func diffTable(source, target session, name string) error {
	from, err := describe(source, name)
	if err != nil {
		return fmt.Errorf("source: %w", err)
	}
	if source.Engine.IsPostgres() && !target.Engine.IsPostgres() {
		_, name = splitSchema(name)
	} else if !source.Engine.IsPostgres() && target.Engine.IsPostgres() {
		name = "public." + name // a dot is part of the name
	}
	to, err := describe(target, name)
	if err != nil {
		return fmt.Errorf("target: %w", err)
	}
	sameEngine := source.Engine == target.Engine || source.Engine.IsPostgres() && target.Engine.IsPostgres()
	paired, spellings := make([]column, len(from.columns)), make([]func(cell) string, len(from.columns))
	for i, c := range from.columns {
		place := slices.IndexFunc(to.columns, func(other column) bool { return other.name == c.name })
		if place < 0 {
			return fmt.Errorf("the target has no column %q", c.name)
		}
		paired[i], spellings[i] = to.columns[place], verbatim
		if !sameEngine || c.declared != paired[i].declared || c.limits != paired[i].limits {
			spellings[i] = commonSpelling(c.kind, paired[i].kind)
		}
	}
	to.columns = paired

	surplus := map[string]int{}
	count := func(step int) func([]cell) {
		return func(row []cell) {
			words := make([]string, len(row))
			for i, c := range row {
				words[i] = "NULL"
				if c.text.Valid {
					words[i] = strconv.Quote(spellings[i](c))
				}
			}
			line := strings.Join(words, ", ")
			if surplus[line] += step; surplus[line] == 0 {
				delete(surplus, line)
			}
		}
	}
	if err := errors.Join(from.read(count(1)), to.read(count(-1))); err != nil {
		return err
	}
	return report(surplus)
}

// report lists the first rows that the source has more often than the target, or less often.
func report(surplus map[string]int) error {
	if len(surplus) == 0 {
		return nil
	}
	var lines []string
	for row, n := range surplus {
		side := "source"
		if n < 0 {
			side, n = "target", -n
		}
		lines = append(lines, fmt.Sprintf("(%.400s): %d more on the %s", row, n, side))
	}
	slices.Sort(lines)
	return fmt.Errorf("%d rows differ:\n%s", len(lines), strings.Join(lines[:min(len(lines), 10)], "\n"))
}
