// Package check finds what stands in the way of a run or a reload, and changes nothing.
package check

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/datadir"
	"github.com/sqlsync-io/sqlsync/internal/flow"
)

// subjectTimeout is how long one subject of a check may take.
const subjectTimeout = 2 * time.Minute

// Node looks at all that a node would use, and may run beside it. It takes what
// config.File.LoadParts returns.
func Node(ctx context.Context, cfg *config.Config, mistakes error) Checkup {
	var subjects []Subject
	if cfg == nil || cfg.File.Path != "" {
		subjects = append(subjects, Subject{Kind: "config"})
		if subjects[0].add(mistakes); cfg == nil {
			subjects[0].Note = "nothing else can be checked until this is mended"
			return tally(subjects)
		}
		subjects[0].Address = cfg.File.Path
	}
	dir := datadir.At(cfg.Node.DataDir)
	checks := []func() []Subject{func() []Subject { return checkHost(ctx, cfg, dir) }}
	for _, definition := range cfg.Hosted() {
		checks = append(checks, func() []Subject { return checkGroup(ctx, cfg, definition, dir) })
	}
	// Side by side, a server that does not answer delays no other.
	return tally(append(subjects, slices.Concat(flow.Map(checks, flow.Call)...)...))
}

// Tables returns the definitions of a group's tables. It fails on a mistake
// in the group, or if it can see no table, and leaves all else to Node.
func Tables(ctx context.Context, definition config.Group) ([]*event.Table, error) {
	c := newGroupCheck(definition)
	if _, err := c.Rehearse(ctx, c.stream, definition.Listeners, false); err != nil {
		return nil, err
	}
	var s Subject
	c.checkSource(ctx, &s)
	var problems []error
	for _, f := range s.Findings {
		if f.Level == LevelProblem && (f.InConfig || len(c.tables) == 0) {
			problems = append(problems, f.err)
		}
	}
	return c.tables, errors.Join(problems...)
}
