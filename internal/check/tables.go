package check

import (
	"context"
	"errors"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/config"
)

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
