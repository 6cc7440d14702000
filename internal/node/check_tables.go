package node

import (
	"context"
	"errors"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/config"
)

// ListTables returns the definitions of a group's tables, and changes nothing. It fails on a mistake
// in the group, or if it can see no table, and leaves all else to Check.
func ListTables(ctx context.Context, definition config.Group) ([]*event.Table, error) {
	c := newGroupCheck(definition)
	if _, err := c.rehearse(ctx, definition.Listeners, false); err != nil {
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
