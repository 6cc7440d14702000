// Package flow holds the small means by which goroutines wake, end and wait for each other.
package flow

import "context"

// Ending tells that something has ended, and why. It is a context that nothing else cancels.
type Ending struct {
	context.Context
	End context.CancelCauseFunc
}

// NewEnding returns what has not ended yet.
func NewEnding() Ending {
	ctx, end := context.WithCancelCause(context.Background())
	return Ending{ctx, end}
}

// Failure returns nil before the end, and after an end without an error.
func (e Ending) Failure() error {
	if cause := context.Cause(e); cause != context.Canceled { //nolint:errorlint // an error that wraps it is a failure
		return cause
	}
	return nil
}

// Until returns a context that also ends with any of the endings.
func Until(ctx context.Context, endings ...Ending) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	for _, e := range endings {
		stop := context.AfterFunc(e, cancel)
		context.AfterFunc(ctx, func() { stop() })
	}
	return ctx, cancel
}
