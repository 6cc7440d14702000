// Package cluster decides on which node each listener group runs.
//
// Gossip says who should be active, and a lease in a database, the Arbiter, says who is. A node
// joins with NewMember, and runs a Coordinator for each group that it can host. The Coordinator
// applies the rules of package election, keeps the standby's copy of the queue, and has its Host
// run the group for each Term in which the node is active.
package cluster

import "context"

// Host is a node's side of one group. Its methods are called one at a time, and wait for no network.
type Host interface {
	// StreamID returns the stream id that the group's folder is bound to, or "".
	StreamID() string
	// Bind durably binds the folder to a stream that has started elsewhere, before anything of it
	// is queued here. The pipeline of a new stream binds the folder itself, after its checks.
	Bind(stream string) error
	// Start runs the group. After an error the node stays active, and its status shows the error.
	Start(term *Term) (Pipeline, error)
}

// Pipeline is capture and dispatch for one Term.
type Pipeline interface {
	// Stop lets the batches in hand finish until ctx ends, which it may have already, and then
	// abandons them. It returns when nothing uses the term's queue any more.
	Stop(ctx context.Context)
}
