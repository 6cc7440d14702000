package dispatch

import (
	"context"
	"math"

	"golang.org/x/time/rate"

	"github.com/sqlsync-io/sqlsync/event"
)

// newLimiter returns nil if there is no limit.
func newLimiter(bytesPerSecond int64) *rate.Limiter {
	if bytesPerSecond <= 0 {
		return nil
	}
	return rate.NewLimiter(rate.Limit(bytesPerSecond), int(min(bytesPerSecond, math.MaxInt32)))
}

// throttle waits until the rate allows for rows that have been read. The source waits meanwhile.
func (d *Dispatcher) throttle(ctx context.Context, rows []event.Row) (err error) {
	if d.limiter == nil {
		return nil
	}
	size := 0
	for _, row := range rows {
		size += len(row)
	}
	for ; size > 0 && err == nil; size -= d.limiter.Burst() {
		err = d.limiter.WaitN(ctx, min(size, d.limiter.Burst()))
	}
	return err
}
