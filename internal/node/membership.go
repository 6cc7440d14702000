package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sqlsync-io/sqlsync/cluster"
	"github.com/sqlsync-io/sqlsync/cluster/gossip"
	"github.com/sqlsync-io/sqlsync/cluster/link"
	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/internal/config"
)

// agreeWithin is how long members that reload together may seem to differ.
const agreeWithin = 2 * time.Second

// Members is the cluster as one node sees it, as GET /v1/members gives it.
type Members struct {
	Node    string   `json:"node"`
	Members []Member `json:"members"`
	// Problems are those of Status.
	Problems []string `json:"problems,omitempty"`
}

// Member is one live node.
type Member struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	// HTTP is the URL at which it serves clients, if it has one to give.
	HTTP         string   `json:"http"`
	ServerGroups []string `json:"server_groups"`
	HostData     bool     `json:"host_data"`
	// Roles gives, for each group that the member is eligible for, active, standby, spare or unable.
	Roles map[string]string `json:"roles"`
	// ConfigMismatch is set if its groups are not defined as on the node that answers.
	ConfigMismatch bool `json:"config_mismatch"`
}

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
	ousted   ending
	leaving  ending
	watching sync.WaitGroup
	// announcing keeps an older profile from overtaking a newer.
	announcing sync.Mutex
	// unmeasuredSince holds, by group, when a status first found no active node.
	unmeasuredSince sync.Map
}

func newMembership(n *Node) (*membership, error) {
	keys, err := n.config.Load().Cluster.Keyring()
	if err != nil {
		return nil, err
	}
	return &membership{node: n, keys: keys, client: link.NewClient(keys), ousted: newEnding(), leaving: newEnding()}, nil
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
		hosted, states[h.Name] = append(hosted, h), gossip.GroupState{CanHost: true, Started: h.store.Holding().Started}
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
	link.HandleCall(m.server, reportRoute, m.answerReport)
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

// watch warns of each process whose groups differ, and notices the loss of this node's name.
func (m *membership) watch(log *slog.Logger) {
	since, warned := map[string]time.Time{}, map[string]bool{} // by instance
	for m.leaving.Err() == nil {
		changed := m.gossip.Changed()
		if err := m.gossip.Err(); err != nil {
			m.ousted.end(err)
		}
		var due <-chan time.Time
		still := map[string]time.Time{}
		for _, peer := range m.gossip.Members() {
			problem := m.mismatch(peer)
			if problem == "" {
				delete(warned, peer.Instance)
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

func (m *membership) leave() (err error) {
	m.leaving.end(nil)
	m.watching.Wait()
	if m.gossip != nil {
		err = m.gossip.Close()
	}
	if m.server != nil {
		err = errors.Join(err, m.server.Close())
	}
	return err
}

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

// problems lists what is wrong with the cluster as a whole.
func (m *membership) problems() []Alarm {
	problems := m.node.ownProblems()
	for _, problem := range m.gossip.Problems() {
		problems.add(PeerMissing, "%s", problem)
	}
	for _, peer := range m.gossip.Members() {
		if problem := m.mismatch(peer); problem != "" {
			problems.add(ConfigMismatch, "%s", problem)
		}
	}
	return problems
}

func (m *membership) members() Members {
	all := Members{Node: m.node.name, Problems: messagesOf(m.problems())}
	for _, peer := range m.gossip.Members() {
		member := Member{
			Name: peer.Name, Address: peer.Address, HTTP: peer.HTTP, ServerGroups: append([]string{}, peer.ServerGroups...), HostData: peer.HostData,
			Roles: map[string]string{}, ConfigMismatch: m.mismatch(peer) != "",
		}
		for group, state := range peer.Groups {
			member.Roles[group] = roleOf(state)
		}
		all.Members = append(all.Members, member)
	}
	return all
}

func roleOf(state gossip.GroupState) string {
	switch {
	case state.Active:
		return cluster.Active.String()
	case state.Standby:
		return cluster.Standby.String()
	case state.CanHost:
		return cluster.Spare.String()
	}
	return "unable"
}

// groups returns the definitions of this node's file, and then the bare names that only other
// members know.
func (m *membership) groups() []config.Group {
	groups := slices.Clone(m.node.config.Load().Groups)
	for _, peer := range m.gossip.Members() {
		for _, name := range slices.Sorted(maps.Keys(peer.Groups)) {
			if definitionOf(groups, name) == nil {
				groups = append(groups, config.Group{Name: name})
			}
		}
	}
	return groups
}
