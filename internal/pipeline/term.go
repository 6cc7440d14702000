package pipeline

import (
	"context"
	"sync/atomic"

	"github.com/sqlsync-io/sqlsync/cluster"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/datadir"
	"github.com/sqlsync-io/sqlsync/source"
)

// term is a node's right to run a group, and the queue that goes with it.
type term struct {
	lease lease
	queue *eventqueue.Queue
	// stream is what the stream file holds once the group has passed its first checks.
	stream datadir.Stream
	// releasable is what the source may forget. Nil is all that is in the queue.
	releasable source.Progress
	// inheritedUpTo is set once it is known how far earlier terms may have delivered.
	inheritedUpTo atomic.Pointer[event.Position]
}

// lease is what a pipeline needs of a cluster.Term.
type lease interface {
	Lease(ctx context.Context) (context.Context, context.CancelFunc, error)
	Leased() bool
	Prove(ctx context.Context) error
	Record(ctx context.Context) error
	Superseded(epoch uint64)
	Unfit(err error)
}

// NewService makes the Service for a term that a cluster has granted. The stream names source and cluster.
func (g *Group) NewService(ctx context.Context, granted *cluster.Term, stream datadir.Stream) (*Service, error) {
	stream.ID, stream.Epoch, stream.Holder = granted.Stream, granted.Epoch, granted.Holder.Name+" "+granted.Holder.Instance
	if g.Store.Holding().Started {
		if err := g.SetStream(stream); err != nil {
			return nil, err
		}
	}
	return newService(ctx, g, &term{lease: granted, queue: granted.Queue, releasable: released{granted}, stream: stream})
}

func (t *term) clustered() bool { return t.stream.Cluster != "" }

// whileLeased calls run for each stretch of a valid lease, until it fails or ctx ends.
func (t *term) whileLeased(ctx context.Context, run func(leased context.Context) error) error {
	for ctx.Err() == nil {
		leased, cancel, err := t.lease.Lease(ctx)
		if err != nil {
			break
		}
		err = run(leased)
		lapsed := leased.Err() != nil
		if cancel(); err != nil || !lapsed {
			return err
		}
	}
	return nil
}

// freehold is the lease of a node without a cluster, which nothing takes over from.
type freehold struct{}

func (freehold) Lease(ctx context.Context) (context.Context, context.CancelFunc, error) {
	return ctx, func() {}, nil
}
func (freehold) Leased() bool                 { return true }
func (freehold) Prove(context.Context) error  { return nil }
func (freehold) Record(context.Context) error { return nil }
func (freehold) Superseded(uint64)            {}
func (freehold) Unfit(error)                  {}

// released is the source.Progress of what a term has written into its lease.
type released struct{ *cluster.Term }

func (r released) Checkpoint() source.Checkpoint { return source.Checkpoint(r.Term.Checkpoint()) }
