package e2e

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

// scenario is a history of the source that must leave the target equal. In its SQL, @ stands for
// a prefix that keeps its names apart from those of its other runs.
type scenario struct {
	name     string
	from, to engines
	// tables are what schema makes, with spaces between them.
	tables string
	schema string
	// steps are run one by one. The first makes the rows that the others change.
	steps []string
	// query, if set, must give want on the target.
	query, want string
}

// The ways in which a scenario's steps reach the target, which are also the prefixes.
const (
	copied   = "copied_"   // all are over before the copy
	stepwise = "stepwise_" // each is streamed and applied before the next
	batched  = "batched_"  // the first is copied, and the others are streamed as one backlog
	folded   = "folded_"   // all are streamed as one backlog
)

var ways = []string{copied, stepwise, batched, folded}

func prefixed(text, prefix string) string { return strings.ReplaceAll(text, "@", prefix) }

// play runs the scenarios that suit the pair in every way, in one sync.
func (p *pair) play(all []scenario) {
	scenarios := slices.DeleteFunc(slices.Clone(all), func(s scenario) bool {
		return !s.from.has(p.Source.Engine) || !s.to.has(p.Target.Engine)
	})
	var longest int
	var schemas, tables []string
	for _, s := range scenarios {
		longest = max(longest, len(s.steps))
		for _, way := range ways {
			schemas = append(schemas, prefixed(s.schema, way))
			for table := range strings.FieldsSeq(s.tables) {
				tables = append(tables, way+table)
			}
		}
	}
	perform := func(way string, first, end int) {
		var steps []string
		for _, s := range scenarios {
			for _, step := range s.steps[min(first, len(s.steps)):min(end, len(s.steps))] {
				steps = append(steps, prefixed(step, way))
			}
		}
		p.commitEach(steps)
	}

	p.commitEach(schemas)
	perform(copied, 0, longest)
	perform(batched, 0, 1)
	process := p.Follow()
	for step := range longest {
		perform(stepwise, step, step+1)
		process.Settle(p)
	}
	p.expectNoConflicts(process)
	process.Stop(p)
	perform(batched, 1, longest)
	perform(folded, 0, longest)
	p.expectNoConflicts(p.Follow())

	if err := testnode.Diff(p.Source, p.Target, tables...); err != nil {
		p.Error(err)
	}
	for _, s := range scenarios {
		for _, way := range ways {
			if s.query != "" {
				p.Expect("/* "+s.name+" */ "+prefixed(s.query, way), s.want)
			}
		}
	}
}

// commitEach sends statements to the source one by one, in one session.
func (p *pair) commitEach(all []string) {
	p.Helper()
	testdb.Must(p, p.Source.Session(func(conn *sql.Conn) error {
		for _, statements := range all {
			if _, err := conn.ExecContext(p.Context(), statements); err != nil {
				return fmt.Errorf("%s: %w", statements, err)
			}
		}
		return nil
	}))
}

// expectNoConflicts catches a wrong change that the mending of drift would hide.
func (p *pair) expectNoConflicts(process *testnode.Process) {
	p.Helper()
	if l := process.Status(p).Listener(); l.Conflicts != 0 || l.Replacements != 0 {
		p.Errorf("%d conflicts and %d replaced values on a target that nobody else wrote to", l.Conflicts, l.Replacements)
	}
}

func TestValuesAndKeysArriveByCopyAndByStream(t *testing.T) {
	inDirections(t, directions(), func(p *pair) { p.play(slices.Concat(valueScenarios, keyScenarios, relationScenarios)) })
}
