package cluster

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/sqlsync-io/sqlsync/cluster/election"
	"github.com/sqlsync-io/sqlsync/cluster/gossip"
	"github.com/sqlsync-io/sqlsync/cluster/link"
	"github.com/sqlsync-io/sqlsync/cluster/mirror"
	"github.com/sqlsync-io/sqlsync/crypto"
)

const (
	// nudgeRoute tells a member to read a group's lease now.
	nudgeRoute   = "/lease/nudge"
	nudgeTimeout = election.PollEvery
)

// MemberConfig is what a Member is made from. The caller closes its parts, after every
// Coordinator has ended.
type MemberConfig struct {
	Gossip *gossip.Gossip
	Server *link.Server
	Client *link.Client
	Keys   *crypto.Keyring
	// Peers are the gossip addresses that the node lists. It waits briefly for them when it starts.
	Peers []string
	Log   *slog.Logger
}

// Member is what the Coordinators of one node share.
type Member struct {
	config MemberConfig
	id     election.ID

	mu     sync.Mutex
	groups map[string]*Coordinator
}

// NewMember adds the routes on which other members reach this node's Coordinators.
func NewMember(config MemberConfig) *Member {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	m := &Member{config: config, id: idOf(config.Gossip.Self()), groups: map[string]*Coordinator{}}
	config.Server.Handle(mirror.Route, &mirror.Receiver{Log: config.Log, Admit: func(offer mirror.Offer) (*mirror.Store, error) {
		c, err := m.coordinator(offer.Group)
		if err != nil {
			return nil, err
		}
		return c.config.Store, c.call(context.Background(), nil, func(ctx context.Context) error { return c.admit(ctx, offer) })
	}})
	link.HandleCall(config.Server, nudgeRoute, func(_ context.Context, group string) (struct{}, error) {
		c, err := m.coordinator(group)
		if err == nil {
			c.nudged.Ring()
		}
		return struct{}{}, err
	})
	return m
}

func idOf(peer gossip.Member) election.ID {
	return election.ID{Name: peer.Name, Instance: peer.Instance}
}

func (m *Member) coordinator(group string) (*Coordinator, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if c := m.groups[group]; c != nil {
		return c, nil
	}
	return nil, fmt.Errorf("node %s does not host group %q: give all members the same groups", m.id.Name, group)
}

func (m *Member) forget(c *Coordinator) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.groups[c.config.Group] == c {
		delete(m.groups, c.config.Group)
	}
}

// members returns what gossip says of a group.
func (m *Member) members(group string) (members []election.Member) {
	for _, peer := range m.config.Gossip.Members() {
		state := peer.Groups[group]
		members = append(members, election.Member{ID: idOf(peer), CanHost: state.CanHost, Started: state.Started, Active: state.Active})
	}
	return members
}

// awaitsPeers reports whether a listed peer is missing, or has yet to say that it hosts the group.
func (m *Member) awaitsPeers(group, serverGroup string) bool {
	members := m.config.Gossip.Members()
	return slices.ContainsFunc(m.config.Peers, func(address string) bool {
		return !slices.ContainsFunc(members, func(peer gossip.Member) bool {
			return peer.Address == address && (peer.Groups[group].CanHost || !election.Eligible(peer.HostData, peer.ServerGroups, serverGroup))
		})
	})
}

// linkOf returns the address of a live member's link, or "".
func (m *Member) linkOf(name string) string {
	for _, peer := range m.config.Gossip.Members() {
		if peer.Name == name {
			return peer.Link
		}
	}
	return ""
}

// nudge saves a successor the wait for its next poll, so a failure costs no more than that.
func (m *Member) nudge(ctx context.Context, name, group string) {
	if address := m.linkOf(name); address != "" {
		ctx, cancel := context.WithTimeout(ctx, nudgeTimeout)
		defer cancel()
		_, _ = link.Call[struct{}](ctx, m.config.Client, address, nudgeRoute, group)
	}
}
