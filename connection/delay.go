package connection

import (
	"context"
	"math/rand/v2"
	"time"
)

// DelayStrategy says how long to wait after a number of failures in a row, counted from one.
type DelayStrategy interface {
	Delay(failures int) time.Duration
}

// FixedDelay always waits the same time.
type FixedDelay time.Duration

// Delay implements DelayStrategy.
func (d FixedDelay) Delay(int) time.Duration { return time.Duration(d) }

// ExponentialDelay doubles from Initial up to Max, and takes off a random share of up to a half,
// so that many connections do not return at once.
type ExponentialDelay struct{ Initial, Max time.Duration }

// DefaultDelay is the strategy where none is chosen.
var DefaultDelay = ExponentialDelay{Initial: 100 * time.Millisecond, Max: 5 * time.Second}

// Delay implements DelayStrategy.
func (d ExponentialDelay) Delay(failures int) time.Duration {
	delay := d.Max
	if doublings := max(failures-1, 0); d.Initial <= d.Max>>doublings {
		delay = d.Initial << doublings
	}
	return delay - rand.N(delay/2+1)
}

// Sleep waits for the given time, or returns the error of ctx if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
