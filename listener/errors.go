package listener

import (
	"errors"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
)

// ErrResume is no failure. With it a CheckpointOwner answers a batch when it has durably changed its
// copies, or needs a transaction from its start. It is resumed at once, and goes on from there.
var ErrResume = errors.New("the listener asks to be resumed")

// DataError says that the content of a batch was refused, so that trying again is unlikely to
// help. It is the only failure that on_error: dead_letter parks.
type DataError struct {
	// Position is that of the bad transaction. If it is zero, the batch is split to find it.
	Position event.Position
	Err      error
}

func (e *DataError) Error() string { return e.Err.Error() }

func (e *DataError) Unwrap() error { return e.Err }

// BadData marks an error as caused by something in the batch. It leaves nil alone.
func BadData(err error) error {
	if err == nil {
		return nil
	}
	return &DataError{Err: err}
}

// BadEvent marks an error as caused by one event. It leaves nil alone.
func BadEvent(e *event.Event, err error) error {
	if err == nil {
		return nil
	}
	return &DataError{Position: e.Transaction.Position, Err: err}
}

// IsBadData reports whether the error holds a DataError.
func IsBadData(err error) bool { return errors.As(err, new(*DataError)) }

// MaxRetryAfter is the longest pause that a listener can ask for.
const MaxRetryAfter = time.Hour

// RetryError asks for a pause before the batch comes again.
type RetryError struct {
	After time.Duration
	Err   error
}

func (e *RetryError) Error() string { return e.Err.Error() }

func (e *RetryError) Unwrap() error { return e.Err }

// RetryAfter marks an error so that the next try waits at least so long. It leaves nil alone.
func RetryAfter(delay time.Duration, err error) error {
	if err == nil {
		return nil
	}
	return &RetryError{After: delay, Err: err}
}
