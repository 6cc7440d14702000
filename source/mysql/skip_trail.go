package mysql

import "github.com/sqlsync-io/sqlsync/event"

// trail reads what a DBSynchronizer leaves in the log, as the name of a savepoint.
func (t *transaction) trail() event.Trail {
	for name := range t.savepoints {
		if trail := event.ParseTrail(name); !trail.IsZero() {
			return trail
		}
	}
	return event.Trail{}
}
