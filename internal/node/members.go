package node

import (
	"github.com/sqlsync-io/sqlsync/cluster"
	"github.com/sqlsync-io/sqlsync/cluster/gossip"
	"github.com/sqlsync-io/sqlsync/internal/status"
)

// Members lists the live members by name. A single node is its own only one.
func (n *Node) Members() status.Members {
	if n.cluster != nil {
		return n.cluster.members()
	}
	self := status.Member{Name: n.name, HTTP: n.ownURL(), ServerGroups: append([]string{}, n.config.Load().Node.ServerGroups...), HostData: true, Roles: map[string]string{}}
	for _, g := range n.groups.all() {
		self.Roles[g.Name()] = cluster.Active.String()
	}
	return status.Members{Node: self.Name, Members: []status.Member{self}}
}

func (m *membership) members() status.Members {
	all := status.Members{Node: m.node.name, Problems: m.problems().Messages()}
	for _, peer := range m.gossip.Members() {
		member := status.Member{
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
