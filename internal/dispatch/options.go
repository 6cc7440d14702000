package dispatch

import "time"

// defaultErrorTries is how often a bad transaction is tried before it is parked.
const defaultErrorTries = 3

// Options are a listener's options. The zero value of each is its default.
type Options struct {
	// BatchSize is the most events in a batch, unless one transaction has more.
	BatchSize int
	// BatchInterval is how long a batch that is not full waits for more events.
	BatchInterval time.Duration
	// Conflate merges a batch's changes to one row.
	Conflate bool
	// NoSnapshot leaves out the rows that a table has when it is attached.
	NoSnapshot bool
	// CopyRate is the most bytes of rows that copies read from the source in a second.
	CopyRate int64
	// AlertThreshold is the age of the oldest queued event at which an alert is raised.
	AlertThreshold time.Duration
	// DeadLetter parks a transaction that fails ErrorTries times with a listener.DataError.
	DeadLetter bool
	ErrorTries int
}
