package plan

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
)

func TestRowsFoldedInTurnNeverShareAUniqueValue(t *testing.T) {
	table := &Table{Unique: []int{1}, Table: &target.Table{Key: []int{0}, Columns: make([]event.Column, 3)}}
	shared := func(m model) bool {
		values := map[string]bool{}
		for _, row := range m[table] {
			values[string(row.At(1).Data)] = true
		}
		return len(values) < len(m[table])
	}
	var folder Folder
	rapid.Check(t, func(t *rapid.T) {
		source := model{}
		for range 3 {
			folded := source.clone()
			var changes []Change
			for range rapid.IntRange(0, 100).Draw(t, "changes") {
				next := source.clone()
				if c, made := next.change(t, table); made && !shared(next) {
					source, changes = next, append(changes, c)
				}
			}
			for _, step := range folder.FoldInTurn(changes) {
				if step.Kind != Update {
					folded.run(t, []Step{step})
				}
				keys := map[string]bool{}
				for i := 0; step.Kind == Update && i < len(step.News); i++ {
					keys[string(step.News[i].At(0).Data)] = true
					if folded.run(t, []Step{{Kind: Update, Table: table, Set: step.Set, News: step.News[i : i+1]}}); shared(folded) || len(keys) <= i {
						t.Fatalf("row %d of %q leaves %s", i, step.News, folded)
					}
				}
			}
			if folded.String() != source.String() {
				t.Fatalf("source %s\nfolded %s", source, folded)
			}
		}
	})
}
