package gossip

import (
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/hashicorp/memberlist"
)

// DuplicateNameError reports that a running member has this node's name.
type DuplicateNameError struct{ Name, Address string }

func (e *DuplicateNameError) Error() string {
	return fmt.Sprintf("a member named %q is already running at %s: give each node a name of its own, or stop that one", e.Name, e.Address)
}

var errNameListed = errors.New("this node's name is listed at another address")

// twin is a process that is said to have this node's name. It may be this node's last life.
type twin struct {
	address *net.UDPAddr
	// senior is set if it has the better claim.
	senior bool
}

// NotifyMerge keeps this node out of a cluster that lists its name at another address, and such
// a node out of this one's. The merge is tried again, and works once the other is found dead.
func (d delegate) NotifyMerge(nodes []*memberlist.Node) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.self.address == "" {
		return errors.New("this node is still starting")
	}
	live := slices.DeleteFunc(slices.Clone(nodes), func(n *memberlist.Node) bool {
		return n.State == memberlist.StateDead || n.State == memberlist.StateLeft
	})
	alone := true
	for _, n := range d.nodes {
		alone = alone && (n == d.self || !n.alive())
	}
	for _, n := range live {
		if n.Name != d.config.Name || n.Address() == d.self.address {
			continue
		}
		// A member of a cluster goes before a lone node, and otherwise the older before the younger.
		senior := decodeMeta(n.Meta).started < d.self.started
		if twinAlone := len(live) == 1; alone != twinAlone {
			senior = alone
		}
		if d.twin == nil || senior {
			d.twin = &twin{&net.UDPAddr{IP: slices.Clone(n.Addr), Port: int(n.Port)}, senior}
		}
		return errNameListed
	}
	return nil
}

// NotifyConflict is called when memberlist has ignored a second address for a live member.
func (d delegate) NotifyConflict(existing, other *memberlist.Node) {
	d.log.Warn("ignored a node that has the name of a member: unless that member has just moved, give each node a name of its own",
		"name", existing.Name, "member", existing.Address(), "ignored", other.Address())
}

// pings is how often a twin is asked before it counts as dead.
const pings = 8

// checkName asks a twin whether it is alive. A node that is starting gives way to any that is.
func (g *Gossip) checkName(starting bool) {
	g.mu.Lock()
	t := g.twin
	g.twin = nil
	g.mu.Unlock()
	if t == nil {
		return
	}
	alive := false
	for try := 0; try < pings && !alive; try++ {
		_, err := g.list.Ping(g.config.Name, t.address)
		alive = err == nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case !alive || g.taken != nil:
	case starting || t.senior:
		g.taken = &DuplicateNameError{g.config.Name, t.address.String()}
		g.changed.Raise()
	default:
		g.log.Warn("ignored a node that has this node's name: give each node a name of its own", "address", t.address.String())
	}
}

// Err returns a *DuplicateNameError once a member with a better claim to this node's name has
// turned up, as when a partition heals. The node should then stop.
func (g *Gossip) Err() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.taken
}
