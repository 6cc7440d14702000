package target

import (
	"context"

	"github.com/sqlsync-io/sqlsync/event"
)

// Counter is what gives ids to a column: a sequence, an identity or an auto-increment counter.
type Counter struct {
	Column string
	// Sequence is its quoted name, in PostgreSQL.
	Sequence string
	// Step is negative if it counts down. It gives out no id below Min or above Max.
	Step, Min, Max int64
	// MovesWithRows is set if the server moves it past every row that is written, and Advance is
	// DDL, which commits.
	MovesWithRows bool
	// Grant is the statement without which this user cannot move it, or "".
	Grant string
}

// Covers reports whether the counter could give out an id.
func (c *Counter) Covers(id int64) bool { return c.Min <= id && id <= c.Max }

// Later reports whether the counter comes to an id after another.
func (c *Counter) Later(id, other int64) bool { return id != other && id > other == (c.Step > 0) }

// Counting reads and moves the counters of a Description.
type Counting interface {
	// Issued returns the last id that a counter has given out, if it has and the user may see that.
	Issued(ctx context.Context, table event.TableName, c *Counter) (id int64, known bool, err error)
	// Advance sees to it that, once the transaction has committed, a counter gives out only ids
	// that are later than one which it covers. It never moves a counter back.
	Advance(ctx context.Context, table event.TableName, c *Counter, id int64) error
}
