package gossip

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sqlsync-io/sqlsync/cluster/link"
)

const (
	// rejoinInterval heals partitions: memberlist never turns to a dead member by itself.
	rejoinInterval = 500 * time.Millisecond
	// forgetAfter is how long a departed member is looked for, unless it is a listed peer.
	forgetAfter   = time.Hour
	lookupTimeout = time.Second
)

func (g *Gossip) keepJoined(ctx context.Context) {
	ticker := time.NewTicker(rejoinInterval)
	defer ticker.Stop()
	// Nothing waits for these attempts, which a frozen peer draws out to their timeout.
	var attempts sync.WaitGroup
	for {
		select {
		case <-g.outdated:
		case <-ticker.C:
			g.checkName(false)
			g.seek(ctx, &attempts)
		case <-ctx.Done():
			return
		}
		g.fetch(ctx, &attempts)
	}
}

// seek turns to the listed peers and the departed members that are missing.
func (g *Gossip) seek(ctx context.Context, attempts *sync.WaitGroup) {
	g.mu.Lock()
	defer g.mu.Unlock()
	missing := slices.Clone(g.config.Peers)
	for name, n := range g.nodes {
		switch {
		case n.alive():
		case time.Since(n.departed) < forgetAfter:
			missing = append(missing, n.address)
		default:
			delete(g.nodes, name)
			delete(g.problems, n.address)
		}
	}
	for _, peer := range missing {
		if !g.isPresent(peer) {
			g.attempt(peer, attempts, func() error { return g.joinMissing(ctx, peer) })
		}
	}
}

// fetch swaps state with the members whose latest announcement has not arrived.
func (g *Gossip) fetch(ctx context.Context, attempts *sync.WaitGroup) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, n := range g.nodes {
		if address := n.address; n.alive() && n.said.Revision < n.revision {
			g.attempt(address, attempts, func() error { return g.join(ctx, address) })
		}
	}
}

// isPresent reports whether a live member has the address. The caller holds mu.
func (g *Gossip) isPresent(address string) bool {
	for _, n := range g.nodes {
		if n.alive() && n.address == address {
			return true
		}
	}
	return address == g.config.Bind
}

// attempt runs try in the background, unless it is running for that peer. The caller holds mu.
func (g *Gossip) attempt(peer string, attempts *sync.WaitGroup, try func() error) {
	if g.dialling[peer] {
		return
	}
	g.dialling[peer] = true
	attempts.Go(func() {
		err := try()
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.dialling, peer)
		delete(g.problems, peer)
		if err != nil && !g.isPresent(peer) {
			g.problems[peer] = g.explain(peer, err)
		}
	})
}

// joinMissing joins those of a peer's addresses where no member is.
func (g *Gossip) joinMissing(ctx context.Context, peer string) error {
	host, port, _ := net.SplitHostPort(peer) // Start has checked it
	lookup, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	hosts, err := net.DefaultResolver.LookupHost(lookup, host)
	if err != nil {
		return err
	}
	// A name may stand for several members, or for several addresses of one: any will do.
	reached := false
	for _, host := range hosts {
		address := net.JoinHostPort(host, port)
		g.mu.Lock()
		present := g.isPresent(address)
		g.mu.Unlock()
		if !present {
			err = g.join(ctx, address)
		}
		reached = reached || present || err == nil
	}
	if reached {
		return nil
	}
	return err
}

func (g *Gossip) join(ctx context.Context, address string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	_, err := g.list.Join([]string{address})
	return err
}

// explain words a failure to join, of which memberlist keeps only the text.
func (g *Gossip) explain(peer string, err error) string {
	text := strings.TrimSpace(err.Error())
	switch cause := text[strings.LastIndex(text, ": ")+1:]; {
	case isWrongKey(text):
		problem := fmt.Sprintf("the node at %s and this one have different keys: %s", peer, link.KeyHint)
		g.log.Warn(problem)
		return problem
	case strings.Contains(text, errNameListed.Error()):
		return fmt.Sprintf("the node at %s still lists this node's name at another address", peer)
	case strings.HasSuffix(text, "EOF") || strings.HasSuffix(text, "reset by peer"):
		return fmt.Sprintf("the node at %s hangs up: check that it is a sqlsync with the same cluster.name", peer)
	default:
		return fmt.Sprintf("the node at %s cannot be reached (%s): start it, or check cluster.peers and the firewall", peer, strings.TrimSpace(cause))
	}
}

// Problems says why each missing peer cannot be joined.
func (g *Gossip) Problems() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Sorted(maps.Values(g.problems))
}
