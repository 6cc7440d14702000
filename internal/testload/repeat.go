package testload

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// repeater runs steps in the background. A step may fail, since servers come and go.
type repeater struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	lastErr error
}

func newRepeater(t testing.TB) *repeater {
	r := &repeater{}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	t.Cleanup(r.stop)
	return r
}

// repeat calls step until stop, and after each call rests for as long as it says.
func (r *repeater) repeat(step func(context.Context) (rest time.Duration, err error)) {
	r.running.Go(func() {
		for r.ctx.Err() == nil {
			rest, err := step(r.ctx)
			if err != nil {
				r.mu.Lock()
				r.lastErr = err
				r.mu.Unlock()
			}
			select {
			case <-r.ctx.Done():
			case <-time.After(rest):
			}
		}
	})
}

func (r *repeater) stop() {
	r.cancel()
	r.running.Wait()
}

// awaitGrowth waits until count exceeds its first result.
func (r *repeater) awaitGrowth(t testing.TB, what string, count func() (int64, error)) {
	t.Helper()
	first := int64(-1)
	testdb.Eventually(t, what, func() error {
		n, err := count()
		switch {
		case err != nil:
			return err
		case first < 0:
			first = n
		case n > first:
			return nil
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		return errors.Join(fmt.Errorf("the count stays at %d", n), r.lastErr)
	})
}
