package poll

import (
	"bytes"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
)

// crowd is a number of rows that is too many to read again at every interval.
const crowd = 10_000

// cursor holds the highest values that a table's cursor column has had during the last lookback.
//
// A row gets a value that is no less than any that was visible at the time, and commits at most a
// lookback later. So a traversal that starts at the highest value of a lookback before the last
// one finds it. That needs no arithmetic on values, and so works for counters as for times.
type cursor struct {
	// Column is its name and kind.
	Column string `json:"column"`
	Marks  []mark `json:"marks"`
}

type mark struct {
	// Value holds one value, or none for the place before all.
	Value event.Row `json:"value,omitempty"`
	// Seen is when the value was first visible.
	Seen time.Time `json:"seen"`
	// Crowded is set if a crowd of rows has the value, and Closed once it is too late for more.
	Crowded bool `json:"crowded,omitempty"`
	Closed  bool `json:"closed,omitempty"`
}

// advance takes note of a traversal that has begun at a time, and has found a highest value.
func (c *cursor) advance(began time.Time, highest mark, lookback time.Duration) {
	switch n := len(c.Marks); {
	case highest.Value == nil:
	case bytes.Equal(highest.Value, c.Marks[n-1].Value):
		c.Marks[n-1].Crowded = highest.Crowded
	case n > 2 && c.Marks[n-1].Seen.Sub(c.Marks[n-2].Seen) < lookback/4:
		c.Marks[n-1] = highest // which keeps the marks few
	default:
		c.Marks = append(c.Marks, highest)
	}
	horizon := began.Add(-lookback)
	for len(c.Marks) > 1 && c.Marks[1].Seen.Before(horizon) {
		c.Marks = c.Marks[1:]
	}
	oldest := &c.Marks[0]
	oldest.Closed = oldest.Crowded && oldest.Seen.Before(horizon)
}
