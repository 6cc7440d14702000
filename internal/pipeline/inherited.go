package pipeline

import (
	"context"
	"math"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/flow"
)

// inherits reports whether an earlier active may have delivered changes that this queue lacks.
// Where only the queue counts positions, nobody sees what a successor does not have.
func (p *pipeline) inherits() bool {
	return p.clustered() && p.stream.Epoch > 1 && p.Definition().Connector == nil
}

// inherited is the position up to which an earlier active may have delivered.
func (p *pipeline) inherited() event.Position {
	if bound := p.inheritedUpTo.Load(); bound != nil {
		return *bound
	}
	return math.MaxInt64
}

// boundInherited finds that position. Until then every event counts as a possible duplicate.
func (p *pipeline) boundInherited(ctx context.Context) {
	if p.inheritedUpTo.Load() != nil {
		return
	}
	ctx, cancel := flow.Until(ctx, p.captured)
	defer cancel()
	barrier, err := p.barrier(ctx)
	for err == nil {
		changed := p.queue.Changed()
		if p.passed(barrier) {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// passed reports whether the queue has reached a barrier of this term, which bounds what is inherited.
func (p *pipeline) passed(barrier event.Position) bool {
	head := p.queue.Head().Position
	if head >= barrier {
		// Not the barrier itself: SQLite may show earlier and later changes as one transaction.
		p.inheritedUpTo.CompareAndSwap(nil, &head)
	}
	return head >= barrier
}
