package cluster_test

import (
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// relay stands at a node's advertised address, and carries all that other members send there.
type relay struct {
	addr    netip.AddrPort
	streams [2]*testdb.Proxy
	blocked atomic.Bool
}

func newRelay(t *testing.T, to netip.AddrPort) *relay {
	r := &relay{addr: testdb.Ports(t)}
	r.streams = [2]*testdb.Proxy{
		testdb.NewProxyAt(t, r.addr.String(), to.String()),
		testdb.NewProxyAt(t, testdb.NextPort(r.addr).String(), testdb.NextPort(to).String()),
	}
	socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(r.addr))
	testdb.Must(t, err)
	// Gossip answers to the advertised address, so packets need no way back.
	var running sync.WaitGroup
	running.Go(func() {
		for packet := make([]byte, 64<<10); ; {
			n, err := socket.Read(packet)
			if err != nil {
				return
			}
			if !r.blocked.Load() {
				_, _ = socket.WriteToUDPAddrPort(packet[:n], to) // packets may be lost
			}
		}
	})
	t.Cleanup(func() {
		_ = socket.Close()
		running.Wait()
	})
	return r
}

// block lets nothing that others begin reach the node. It can still turn to them.
func (r *relay) block() {
	r.blocked.Store(true)
	for _, stream := range r.streams {
		stream.Stall(testdb.BothWays)
	}
}

func (r *relay) restore() {
	r.blocked.Store(false)
	for _, stream := range r.streams {
		stream.Restore()
	}
}

// useProxies gives each node ways of its own to the databases and from the other members.
func (c *cluster) useProxies(groupOptions ...string) {
	for _, n := range c.nodes {
		n.toSource, n.toTarget = testdb.NewProxy(c, c.source.Server.Addr), testdb.NewProxy(c, c.target.Server.Addr)
		n.inbound = newRelay(c.T, n.bind)
		n.advertise = n.inbound.addr
	}
	c.groups = func(n *node) string {
		return bankGroup(c.source.URLVia(n.toSource), c.target.URLVia(n.toTarget), groupOptions...)
	}
}

// cutTarget makes the target look down to every node. The test can still read it.
func (c *cluster) cutTarget() {
	for _, n := range c.nodes {
		n.toTarget.Cut()
	}
}

// heal mends the network. All that was stalled arrives now, however stale.
func (c *cluster) heal() {
	for _, n := range c.nodes {
		n.toSource.Restore()
		n.toTarget.Restore()
		n.inbound.restore()
	}
}
