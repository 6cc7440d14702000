package mysql_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
)

const heldGuard = "UPDATE guard SET n = n WHERE n = 1"

// guarded makes the tables t and guard, and leaves no transaction open.
func (f fixture) guarded(definition string, rows []event.Row) *target.Table {
	table := f.create(definition + "; CREATE TABLE IF NOT EXISTS guard (n int PRIMARY KEY); REPLACE INTO guard VALUES (1)")
	f.ok(f.Insert(f.Context(), table, rows))
	f.ok(f.Commit(f.Context()))
	return table
}

func (f fixture) pipeline(guard string) target.Pipeline {
	return f.Session.(target.Pipeliner).BeginPipeline(f.Context(), guard)
}

func TestPipelineWritesWhatTheWriterDoes(t *testing.T) {
	onBoth(t, func(f fixture) {
		ctx, id, rest, long := f.Context(), []int{0}, []int{1, 2, 3}, strings.Repeat("'x", 500)
		table := f.guarded("(id int PRIMARY KEY, v text, e enum('a'), j json)", numbered(0, 100, "#", "old", "a", "[1]"))
		inserts, deletes := numbered(100, 3000, "#", long, "a", null), numbered(50, 60, "#", "", "", "")
		updates := [][]event.Row{
			numbered(1000, 3000, "#", "#"+long, "a", null), // in several requests
			numbered(0, 1, "#", "one", "a", null),
			numbered(1, 20, "#", "lenient", "", null),
			numbered(20, 40, "#", "old", "a", "[1.0]"),
		}
		old, moved, gone := row("70", "old", "a", "[1]"), row("-1", "exact", "a", "[2]"), numbered(80, 90, "#", "old", "a", "[1]")
		const digest = "SELECT CONCAT(COUNT(*), ' ', SUM(CRC32(CONCAT_WS('|', id, v, e, j)))) FROM t"

		f.ok(f.Begin(ctx))
		f.ok(f.Insert(ctx, table, inserts))
		for _, rows := range updates {
			f.counts(len(rows))(f.Update(ctx, table, id, rest, rows, rows))
		}
		f.counts(10)(f.Delete(ctx, table, id, deletes))
		_, err := f.UpdateExact(ctx, table, old, moved)
		f.ok(err)
		f.counts(10)(f.DeleteExact(ctx, table, gone))
		want := f.value(digest)
		f.ok(f.Rollback(ctx))

		p := f.pipeline(heldGuard)
		p.Insert(table, inserts)
		for _, rows := range updates {
			p.Update(table, id, rest, rows, rows)
		}
		p.Delete(table, id, deletes, 10)
		p.UpdateExact(table, old, moved)
		p.DeleteExact(table, gone, 10)
		names := []event.TableName{{Name: "missing"}, table.Name}
		stamps, err := p.Finish(names)
		f.ok(err)
		f.expect(digest, want)
		alone, err := f.Stamps(ctx, names)
		if f.ok(err); !slices.Equal(stamps, alone) || stamps[0].Shape != "" || stamps[1].Shape == "" {
			f.Errorf("the stamps are %q, and by themselves %q", stamps, alone)
		}
		f.ok(f.Rollback(ctx))
		f.expect("SELECT COUNT(*) FROM t", "100")
	})
}

func TestPipelineReportsEverySurprise(t *testing.T) {
	onBoth(t, func(f fixture) {
		id, rest := []int{0}, []int{1, 2, 3}
		table := f.guarded("(id int PRIMARY KEY, u int UNIQUE, d decimal(4,1), v text)", numbered(0, 10, "#", "#", "0", ""))
		update := func(rows ...event.Row) func(target.Pipeline) {
			return func(p target.Pipeline) { p.Update(table, id, rest, rows, rows) }
		}
		filler := numbered(100, 1300, "#", "#", "0", strings.Repeat("x", 1000))
		for name, surprise := range map[string]func(target.Pipeline){
			"a missing row":           update(row("50", "50", "1", "")),
			"one among others":        update(row("1", "1", "1", ""), row("50", "50", "1", "")),
			"another row's value":     update(row("1", "1", "1", ""), row("50", "2", "1", "")),
			"a rounded value":         update(row("1", "1", "1.25", ""), row("2", "2", "1", "")),
			"a row that is there":     func(p target.Pipeline) { p.Insert(table, numbered(0, 1, "#", "99", "0", "")) },
			"a row that is not there": func(p target.Pipeline) { p.Delete(table, id, numbered(9, 11, "#", "", "", ""), 2) },
			"a row too many":          func(p target.Pipeline) { p.Delete(table, id, numbered(8, 10, "#", "", "", ""), 1) },
		} {
			for _, after := range [][]event.Row{nil, filler} { // in the last request, and in an earlier one
				p := f.pipeline(heldGuard)
				surprise(p)
				p.Insert(table, after)
				_, err := p.Finish([]event.TableName{table.Name})
				if class := f.target.Classify(err); !errors.Is(err, target.ErrUnexpected) && class != target.BadData && class != target.Duplicate {
					f.Errorf("%s: got %v", name, err)
				}
				f.ok(f.Rollback(f.Context()))
				f.expect("SELECT CONCAT(COUNT(*), ' ', SUM(d)) FROM t", "10 0.0")
			}
		}
	})
}

func TestPipelineWritesNothingPastItsGuard(t *testing.T) {
	onBoth(t, func(f fixture) {
		table := f.guarded("(id int PRIMARY KEY, v text)", nil)
		p := f.pipeline("UPDATE guard SET n = n WHERE n = 2")
		p.Insert(table, numbered(0, 3000, "#", strings.Repeat("x", 1000)))
		if _, err := p.Finish(nil); !errors.Is(err, target.ErrUnexpected) {
			f.Errorf("got %v", err)
		}
		f.expect("SELECT COUNT(*) FROM t", "0")
	})
}

func TestPipelineKeepsNamesAndValuesOfEveryKind(t *testing.T) {
	onBoth(t, func(f fixture) {
		samples := slices.DeleteFunc(slices.Concat(keySamples, otherSamples), func(s sample) bool {
			return strings.Contains(s.declared, "auto_increment")
		})
		definition, set := "(id int PRIMARY KEY", []int{}
		for i, s := range samples {
			declared := strings.Replace(s.declared, "'😀')", "'😀') collate utf8mb4_bin", 1)
			definition, set = definition+fmt.Sprintf(", `é日%d` %s NULL", i, declared), append(set, i+1)
		}
		table := f.guarded(definition+")", nil)
		for shift := range 2 {
			var rows []event.Row
			for id := range 8 {
				values := []string{fmt.Sprint(id)}
				for _, s := range samples {
					values = append(values, append(slices.Clone(s.values), null)[(id+shift)%(len(s.values)+1)])
				}
				rows = append(rows, row(values...))
			}
			p := f.pipeline(heldGuard)
			if shift == 0 {
				p.Insert(table, rows)
			} else {
				p.Update(table, []int{0}, set, rows, rows)
			}
			_, err := p.Finish(nil)
			f.ok(err)
			f.ok(f.Commit(f.Context()))
			f.holds(table, []int{0}, rows)
			f.expect("SELECT @@character_set_client", "utf8mb4")
		}
	})
}

func TestPipelineComparesAndRefusesTextAsTheWriterDoes(t *testing.T) {
	onBoth(t, func(f fixture) {
		table := f.guarded("(id varchar(9) CHARSET latin1 PRIMARY KEY, v varchar(2))", numbered(0, 3, "é#", ""))
		p := f.pipeline(heldGuard)
		p.Delete(table, []int{0}, numbered(0, 2, "É#", ""), 2)
		_, err := p.Finish(nil)
		f.ok(err)
		f.ok(f.Rollback(f.Context()))
		for _, bad := range []event.Row{row("日", ""), row("a", "\xff"), row("a", "ééé")} {
			p := f.pipeline(heldGuard)
			p.Insert(table, []event.Row{bad})
			_, err := p.Finish(nil)
			f.fails(err, target.BadData, "")
			f.ok(f.Rollback(f.Context()))
			f.expect("SELECT @@character_set_client", "utf8mb4")
		}
	})
}

func TestPipelineStampsADefinitionThatIsNotASCII(t *testing.T) {
	onBoth(t, func(f fixture) {
		table := f.guarded("(id int PRIMARY KEY, `é` varchar(9) DEFAULT '日' COMMENT 'ü' CHECK (`é` <> 'ß'), "+
			"e enum('ä') DEFAULT 'ä', d text DEFAULT (CONCAT('ñ', 'x')), KEY `ö` (`é`))", nil)
		table.Name.Name = "t日`é"
		f.db.Exec(f.T, "RENAME TABLE t TO `t日``é`") // so the pipeline is the first to open it
		p, names := f.pipeline(heldGuard), []event.TableName{table.Name}
		p.Insert(table, []event.Row{row("1", "日", "ä", "")})
		stamps, err := p.Finish(names)
		f.ok(errors.Join(err, f.Commit(f.Context())))
		f.db.Exec(f.T, "FLUSH TABLES `t日``é`")
		alone, err := f.Stamps(f.Context(), names)
		if f.ok(err); !slices.Equal(stamps, alone) || alone[0].Shape == "" {
			f.Errorf("the stamps are %q, and by themselves %q", stamps, alone)
		}
	})
}
