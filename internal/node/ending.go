package node

import (
	"context"
	"errors"
	"sync"
)

// ending tells that something has ended, and why. It is a context that nothing else cancels.
type ending struct {
	context.Context
	end context.CancelCauseFunc
}

func newEnding() ending {
	ctx, end := context.WithCancelCause(context.Background())
	return ending{ctx, end}
}

// failure returns nil before the end, and after an end without an error.
func (e ending) failure() error {
	if cause := context.Cause(e); cause != context.Canceled { //nolint:errorlint // an error that wraps it is a failure
		return cause
	}
	return nil
}

// until returns a context that also ends with any of the endings.
func until(ctx context.Context, endings ...ending) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	for _, e := range endings {
		stop := context.AfterFunc(e, cancel)
		context.AfterFunc(ctx, func() { stop() })
	}
	return ctx, cancel
}

// each calls do for all items side by side, and joins the errors in the items' order.
func each[T any](items []T, do func(T) error) error {
	errs := make([]error, len(items))
	var calls sync.WaitGroup
	for i, item := range items {
		calls.Go(func() { errs[i] = do(item) })
	}
	calls.Wait()
	return errors.Join(errs...)
}
