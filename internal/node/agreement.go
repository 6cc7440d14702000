package node

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/cluster/gossip"
	"github.com/sqlsync-io/sqlsync/connection"
)

// agreeWithin is how long members that reload together may seem to differ.
const agreeWithin = 2 * time.Second

// mismatch describes a member whose groups differ from this node's or, if this node defines none,
// from those of the first member that does.
func (m *membership) mismatch(peer gossip.Member) string {
	for _, model := range append([]gossip.Member{m.gossip.Self()}, m.gossip.Members()...) {
		switch {
		case model.Digest == "":
		case peer.Digest == "" || peer.Digest == model.Digest:
			return ""
		default:
			return fmt.Sprintf("the configs of nodes %s and %s differ, and each runs a group as its own file says: "+
				"give all members the same groups, listeners and tables, and run sqlsync reload", model.Name, peer.Name)
		}
	}
	return ""
}

// watch warns of each process whose groups differ, and notices the loss of this node's name.
func (m *membership) watch(log *slog.Logger) {
	since, warned := map[string]time.Time{}, map[string]bool{} // by instance
	for m.leaving.Err() == nil {
		changed := m.gossip.Changed()
		if err := m.gossip.Err(); err != nil {
			m.ousted.End(err)
		}
		var due <-chan time.Time
		still := map[string]time.Time{}
		for _, peer := range m.gossip.Members() {
			problem := m.mismatch(peer)
			if problem == "" {
				continue
			}
			still[peer.Instance] = cmp.Or(since[peer.Instance], time.Now())
			if time.Since(still[peer.Instance]) < agreeWithin {
				due = time.After(agreeWithin)
			} else if !warned[peer.Instance] {
				warned[peer.Instance] = true
				log.Warn(problem)
			}
		}
		since = still
		maps.DeleteFunc(warned, func(instance string, _ bool) bool { return since[instance].IsZero() })
		select {
		case <-changed:
		case <-due:
		case <-m.leaving.Done():
		}
	}
}

// awaitAgreement gives gossip the time to show that the members' configs are the same.
func (m *membership) awaitAgreement(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, agreeWithin)
	defer cancel()
	differs := func(peer gossip.Member) bool { return m.mismatch(peer) != "" }
	for slices.ContainsFunc(m.gossip.Members(), differs) && connection.Sleep(ctx, seekEvery) == nil {
	}
}
