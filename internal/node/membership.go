package node

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sqlsync-io/sqlsync/cluster"
	"github.com/sqlsync-io/sqlsync/cluster/gossip"
	"github.com/sqlsync-io/sqlsync/cluster/link"
	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/control"
	"github.com/sqlsync-io/sqlsync/internal/flow"
)

// membership is a node's place in its cluster.
type membership struct {
	node   *Node
	keys   *crypto.Keyring
	client *link.Client
	// These are set by join.
	server *link.Server
	gossip *gossip.Gossip
	member *cluster.Member
	// ousted ends if another node turns out to have a better claim to this one's name.
	ousted   flow.Ending
	leaving  flow.Ending
	watching sync.WaitGroup
	// announcing keeps an older profile from overtaking a newer.
	announcing sync.Mutex
	unmeasured unmeasured
	lookouts   lookouts
}

func newMembership(n *Node) (*membership, error) {
	keys, err := n.config.Load().Cluster.Keyring()
	if err != nil {
		return nil, err
	}
	return &membership{
		node: n, keys: keys, client: link.NewClient(keys), ousted: flow.NewEnding(), leaving: flow.NewEnding(),
		unmeasured: unmeasured{since: map[string]time.Time{}}, lookouts: lookouts{all: map[post]*lookout{}},
	}, nil
}

func (m *membership) join(ctx context.Context) error {
	c, log := m.node.config.Load().Cluster, m.node.log
	address, err := link.Beside(c.Bind)
	if err != nil {
		return err
	}
	if m.server, err = link.Listen(address, m.keys, log); err != nil {
		return err
	}
	var hosted []*hostedGroup
	states := map[string]gossip.GroupState{}
	for _, e := range m.node.groups.all() {
		h := e.localGroup.(*hostedGroup)
		hosted, states[h.Name()] = append(hosted, h), gossip.GroupState{CanHost: true, Started: h.Store.Holding().Started}
	}
	m.gossip, err = gossip.Start(ctx, gossip.Config{
		Cluster: c.Name, Name: m.node.name, Bind: c.Bind, Advertise: c.Advertise, Peers: c.Peers, Keys: m.keys, Groups: states, Profile: m.profile(), Log: log,
	})
	if err != nil {
		return err
	}
	m.member = cluster.NewMember(cluster.MemberConfig{Gossip: m.gossip, Server: m.server, Client: m.client, Keys: m.keys, Peers: c.Peers, Log: log})
	for _, h := range hosted {
		h.enlist()
	}
	for route, handler := range m.node.guestHandlers(false) {
		m.server.Handle(route, handler)
	}
	link.HandleCall(m.server, control.ReportRoute, m.answerReport)
	link.HandleCall(m.server, orderRoute, m.answerOrder)
	link.HandleCall(m.server, reloadRoute, m.answerReload)
	log.Info("joined the cluster", "cluster", c.Name, "node", m.node.name, "address", m.gossip.Self().Address, "members", len(m.gossip.Members()))
	m.watching.Go(func() { m.watch(log) })
	return nil
}

func (m *membership) profile() gossip.Profile {
	cfg := m.node.config.Load()
	return gossip.Profile{HostData: cfg.Node.HostData, ServerGroups: cfg.Node.ServerGroups, Digest: cfg.Digest(), HTTP: m.node.ownURL()}
}

// announce tells the others of a new configuration or address.
func (m *membership) announce() {
	m.announcing.Lock()
	defer m.announcing.Unlock()
	m.gossip.SetProfile(m.profile())
}

func (m *membership) leave() (err error) {
	m.leaving.End(nil)
	m.watching.Wait()
	if m.gossip != nil {
		err = m.gossip.Close()
	}
	if m.server != nil {
		err = errors.Join(err, m.server.Close())
	}
	return err
}

// groups returns the definitions of this node's file, and then the bare names that only other
// members know.
func (m *membership) groups() config.Groups {
	groups := slices.Clone(m.node.config.Load().Groups)
	for _, peer := range m.gossip.Members() {
		for _, name := range slices.Sorted(maps.Keys(peer.Groups)) {
			if groups.Named(name) == nil {
				groups = append(groups, config.Group{Name: name})
			}
		}
	}
	return groups
}
