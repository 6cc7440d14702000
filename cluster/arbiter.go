package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/sqlsync-io/sqlsync/cluster/election"
)

// ErrChanged is returned by a write to an Arbiter whose lease is not the expected one.
var ErrChanged = errors.New("the lease has changed")

// Arbiter keeps one group's lease in a database. Every call ends within a few seconds. After an
// error other than ErrChanged, a write may or may not have happened.
type Arbiter interface {
	// Read returns the lease, or the zero one, and the time that it has left by the arbiter's clock.
	Read(ctx context.Context) (lease election.Lease, remaining time.Duration, err error)
	// Swap durably replaces old by next, which lasts for ttl, and returns what it wrote. It sets
	// Revision, and also Record unless record is nil.
	Swap(ctx context.Context, old, next election.Lease, ttl time.Duration, record []byte) (election.Lease, error)
	// Record returns the record of a lease that the caller holds.
	Record(ctx context.Context, lease election.Lease) ([]byte, error)
	// Withdraw removes a lease, as if it had never been written.
	Withdraw(ctx context.Context, lease election.Lease) error
}
