package mysql_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
)

// status sums the session's counters whose names match a pattern.
func (f fixture) status(pattern string) (sum int) {
	f.Helper()
	rows, err := f.QueryContext(f.Context(), "SHOW SESSION STATUS LIKE '"+pattern+"'")
	f.ok(err)
	defer rows.Close()
	for rows.Next() {
		var name string
		var n int
		f.ok(rows.Scan(&name, &n))
		sum += n
	}
	return sum
}

// readsAtMost checks how many rows the server reads for some work.
func (f fixture) readsAtMost(limit int, work func()) {
	f.Helper()
	before := f.status("Handler_read%")
	work()
	if read := f.status("Handler_read%") - before; read > limit {
		f.Errorf("read %d rows, want at most %d", read, limit)
	}
}

func TestUpdateNeitherInsertsNorTouchesAnotherRow(t *testing.T) {
	onBoth(t, func(f fixture) {
		ctx, id, rest := f.Context(), []int{0}, []int{1, 2}
		table := f.create("(id int PRIMARY KEY, u int UNIQUE, v text)")
		f.ok(f.Insert(ctx, table, numbered(0, 3000, "#", "#", "old")))

		rows := numbered(0, 2500, "#", "#", "new")
		for range 2 { // rows count whether or not they change
			f.counts(2500)(f.Update(ctx, table, id, rest, rows, rows))
		}
		if plain := f.status("Com_update"); plain != 0 {
			f.Errorf("%d statements took the slower way", plain)
		}
		for _, missing := range []event.Row{row("5000", "5000", "stray"), row("5000", "2999", "stray")} {
			rows = append(numbered(0, 20, "#", "#", "newer"), missing)
			f.counts(20)(f.Update(ctx, table, id, rest, rows, rows))
		}
		f.expect("SELECT CONCAT_WS(' ', COUNT(*), SUM(v = 'old'), SUM(v = 'new'), SUM(v = 'newer')) FROM t", "3000 500 2480 20")

		rows = append(numbered(0, 20, "#", "#", "x"), row("21", "22", "x"))
		_, err := f.Update(ctx, table, id, rest, rows, rows)
		f.fails(err, target.Duplicate, "22")
	})
}

func TestUpdateOfKeysAndByOtherColumns(t *testing.T) {
	onBoth(t, func(f fixture) {
		ctx := f.Context()
		table := f.create("(id int PRIMARY KEY, parent int, v int NOT NULL)")
		f.ok(f.Insert(ctx, table, slices.Concat(numbered(0, 10, "#", "1", "0"), numbered(10, 20, "#", "2", "0"))))
		f.counts(1)(f.Update(ctx, table, []int{0}, []int{0, 2}, numbered(0, 1, "#", "", ""), numbered(50, 51, "#", "", "7")))
		f.counts(10)(f.Update(ctx, table, []int{1}, []int{1}, []event.Row{row("", "2", "")}, []event.Row{row("", null, "")}))
		part := numbered(0, 10, "#", "3", "unused")
		f.counts(9)(f.Update(ctx, table, []int{0}, []int{1}, part, part))
		f.counts(9)(f.Update(ctx, table, []int{0}, nil, part, part))
		f.expect("SELECT CONCAT_WS(' ', MAX(id), SUM(v), COUNT(parent), SUM(parent)) FROM t", "50 7 10 28")

		found, err := f.Select(ctx, table, []int{1}, []int{2, 0}, slices.Repeat([]event.Row{row("", "1", "")}, 2500), target.NoLimit)
		f.ok(err)
		if want := append(row("50").AppendHeader(event.Absent, 0), row("7")...); len(found) != 1 || !slices.Equal(found[0], want) {
			f.Errorf("selected %q", found)
		}
	})
}

func TestTargetClockNeverWrites(t *testing.T) {
	onBoth(t, func(f fixture) {
		const then = "2001-01-01 00:00:00"
		table := f.create("(id int PRIMARY KEY, v int, at datetime DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP)")
		f.ok(f.Insert(f.Context(), table, numbered(0, 20, "#", "0", then)))
		next := 0
		for _, set := range [][]int{{1}, {1, 2}} {
			for _, size := range []int{1, 3, 20} {
				next++
				rows := numbered(0, size, "#", strconv.Itoa(next), then)
				f.counts(size)(f.Update(f.Context(), table, []int{0}, set, rows, rows))
				f.expect("SELECT CONCAT(MAX(at), ' ', MAX(v)) FROM t", then+" "+strconv.Itoa(next))
			}
		}
	})
}

func TestInsertMissingSkipsOnlyItsOwnKey(t *testing.T) {
	onBoth(t, func(f fixture) {
		ctx := f.Context()
		table := f.create("(id varchar(9) PRIMARY KEY, u int UNIQUE)")
		f.ok(f.Insert(ctx, table, numbered(0, 300, "a#", "#")))
		f.ok(f.InsertMissing(ctx, table, numbered(100, 500, "A#", "1#")))
		f.ok(f.InsertMissing(ctx, table, numbered(0, 1, "a#", "9999")))
		f.expect("SELECT CONCAT(COUNT(*), ' ', SUM(u < 1000)) FROM t", "500 300")
		for size := 1; size <= 2; size++ {
			f.fails(f.InsertMissing(ctx, table, numbered(0, size, "b#", "#")), target.Duplicate, "Duplicate")
		}
	})
}

func TestLookupsUseTheIndex(t *testing.T) {
	onBoth(t, func(f fixture) {
		for key, by := range map[string][]int{"a": {0}, "a, b": {0, 1}} {
			table := f.create("(a varchar(9) CHARSET latin1, b bigint unsigned, v int, PRIMARY KEY (" + key + "))")
			f.ok(f.Insert(f.Context(), table, numbered(0, 5000, "é#", "#", "0")))
			rows := numbered(4990, 5010, "é#", "#", "1")
			f.readsAtMost(1000, func() {
				f.counts(10)(f.Update(f.Context(), table, by, []int{2}, rows, rows))
				f.ok(f.InsertMissing(f.Context(), table, rows))
				f.holds(table, by, rows)
				f.counts(20)(f.Delete(f.Context(), table, by, rows))
			})
		}
	})
}

func TestDeleteExactScansOncePerBatch(t *testing.T) {
	onBoth(t, func(f fixture) {
		table := f.create("(n int, s varchar(9), nothing int)")
		rows := numbered(0, 1000, "#", "a", null)
		f.ok(f.Insert(f.Context(), table, slices.Concat(rows, rows, numbered(0, 1000, "#", "A", null))))
		f.readsAtMost(30_000, func() { f.counts(1000)(f.DeleteExact(f.Context(), table, rows)) })
		f.expect("SELECT CONCAT(COUNT(*), ' ', COUNT(DISTINCT n, HEX(s))) FROM t", "2000 2000")
	})
}

func TestDeleteExactTakesOtherSpellings(t *testing.T) {
	onBoth(t, func(f fixture) {
		table := f.create("(n decimal(5,2), s char(4))")
		rows := []event.Row{row("1.5", "a   "), row("1.50", "a"), row("2", "b ")}
		f.ok(f.Insert(f.Context(), table, rows))
		f.counts(3)(f.DeleteExact(f.Context(), table, rows))
	})
}

func TestExactChangesLeaveOtherCopiesAlone(t *testing.T) {
	onBoth(t, func(f fixture) {
		table := f.create("(s varchar(9), own int AUTO_INCREMENT UNIQUE)")
		table.Columns = table.Columns[:1]
		f.ok(f.Insert(f.Context(), table, []event.Row{row("a"), row("a"), row("A"), row("A"), row("a "), row("b")}))
		f.counts(2)(f.DeleteExact(f.Context(), table, []event.Row{row("a"), row("b"), row("B")}))
		for old, want := range map[string]bool{"A": true, "A ": false} {
			found, err := f.UpdateExact(f.Context(), table, row(old), row("c"))
			if f.ok(err); found != want {
				f.Errorf("%q: found is %v", old, found)
			}
		}
		f.expect("SELECT GROUP_CONCAT(own, s ORDER BY own) FROM t", "2a,3c,4A,5a ")
	})
}

func TestValuesThatDoNotFitAreBadData(t *testing.T) {
	onBoth(t, func(f fixture) {
		for _, c := range [][3]string{
			{"decimal(4,1)", "1.0", "1.25"}, // only a note
			{"varchar(2)", "a", "ab  "},     // the same
			{"varchar(2)", "a", "abc"},
			{"tinyint", "1", "128"},
			{"int NOT NULL", "1", null},
			{"int", "1", "1); DROP TABLE t; -- "},
			{"int CHECK (v > 0)", "1", "0"},
			{"double", "1", "NaN"},
			{"bit(2)", "01", "2"},
			{"varchar(2) CHARSET latin1", "a", "日"},
			{"varchar(2)", "a", "\xff"},
			{"enum('a')", "a", "b"},
			{"json", "1", "{"},
			{"timestamp NULL", null, "1960-01-01 00:00:00+00"},
			{"point", null, "x"},
		} {
			// The invalid enum value in e makes the statement lenient, which must hide nothing.
			for _, e := range []string{"a", ""} {
				table := f.create("(id int PRIMARY KEY, v " + c[0] + ", e enum('a'))")
				f.ok(f.Insert(f.Context(), table, numbered(0, 10, "#", c[1], e)))
				f.fails(f.Insert(f.Context(), table, numbered(10, 12, "#", c[2], e)), target.BadData, "")
				for _, size := range []int{1, 10} {
					rows := numbered(0, size, "#", c[2], e)
					_, err := f.Update(f.Context(), table, []int{0}, []int{1, 2}, rows, rows)
					f.fails(err, target.BadData, "")
				}
				f.expect("SELECT @@sql_mode LIKE '%STRICT%'", "1")
			}
		}
		table := f.create("(e enum('a'))")
		f.fails(f.Insert(f.Context(), table, []event.Row{row(""), row("b")}), target.BadData, "'e'")
		f.ok(f.Insert(f.Context(), table, numbered(0, 2500, "")))
		f.expect("SELECT SUM(e = 0) FROM t", "2500")
	})
}
