package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/datadir"
	"github.com/sqlsync-io/sqlsync/internal/dispatch"
	"github.com/sqlsync-io/sqlsync/internal/flow"
	"github.com/sqlsync-io/sqlsync/internal/status"
)

// Status describes the groups, wherever they run. A member that does not answer delays it briefly.
func (n *Node) Status(ctx context.Context) status.Node {
	if n.cluster == nil {
		return n.LocalStatus()
	}
	return n.cluster.status(ctx)
}

// LocalStatus describes the groups that this node may run, and asks no other member.
func (n *Node) LocalStatus() status.Node {
	s := status.Node{Node: n.name, Time: time.Now(), Groups: []status.Group{}}
	for _, g := range n.groups.all() {
		s.Groups = append(s.Groups, g.report().Group)
	}
	return status.Assess(s, n.ownProblems())
}

// Ready reports whether the node captures each group that it runs, and could take over the others
// that it may run.
func (n *Node) Ready() bool {
	return !slices.ContainsFunc(n.groups.all(), func(g *entry) bool { return !g.ready() })
}

func (m *membership) status(ctx context.Context) status.Node {
	groups := m.groups()
	s := status.Node{Node: m.node.name, Time: time.Now(), Groups: make([]status.Group, len(groups))}
	own := m.problems()
	if len(groups) == 0 {
		own.Add(status.NoGroups, "%v", errNoGroups)
	}
	surveys := flow.Map(groups, func(g config.Group) survey { return m.survey(ctx, g.Name) })
	for i, g := range groups {
		s.Groups[i] = surveys[i].describe(g)
		m.unmeasured.guessLag(&s.Groups[i], s.Time)
		for _, r := range surveys[i] {
			own = append(own, slices.DeleteFunc(r.NodeProblems, func(a status.Alarm) bool { return slices.Contains(own, a) })...)
		}
	}
	return status.Assess(s, own)
}

// describe says how a group stands, and what is wrong with it.
func (s survey) describe(definition config.Group) status.Group {
	group := idleStatus(definition)
	if len(s) == 0 {
		needs := "host_data: true"
		if definition.ServerGroup != "" {
			needs += fmt.Sprintf(" and %q in node.server_groups", definition.ServerGroup)
		}
		group.Problems = []string{"no eligible member is up, so nothing is captured or delivered: start a node that has " + needs}
		return group
	}
	best := s[0]
	if best.failure == nil {
		group = best.Group
		group.Unmeasured = !best.Runs || group.Unmeasured
	}
	switch {
	case !best.Runs && group.Active != "":
		group.Problems = []string{fmt.Sprintf("node %s holds the lease, but has not answered this node: if it is down, another takes over in a few seconds", group.Active)}
	case !best.Runs:
		group.Problems = []string{"no member is active"}
	case group.WantsStandby && group.Standby == "" && len(s) == 1:
		group.Problems = append(group.Problems, status.NoStandby)
	}
	for _, r := range s {
		if r.Problem != "" {
			group.Problems = append(group.Problems, fmt.Sprintf("on node %s: %s", r.Node, r.Problem))
		} else if r.failure != nil && !best.Leased {
			group.Problems = append(group.Problems, fmt.Sprintf("node %s does not answer: %v", r.Node, r.failure))
		}
	}
	return group
}

// idleStatus describes a group that does not run.
func idleStatus(g config.Group) status.Group {
	s := status.Group{Name: g.Name, Unmeasured: true, Source: status.Source{Connection: connection.Undefined}, Listeners: []status.Listener{}}
	for _, l := range g.Listeners {
		s.Listeners = append(s.Listeners, status.Listener{Name: l.Name, Type: l.Type, State: dispatch.Holding, Connection: connection.Undefined, Tables: []status.Table{}})
	}
	return s
}

// unmeasured holds, by group, when a status first found no active node.
type unmeasured struct {
	mu    sync.Mutex
	since map[string]time.Time
}

// guessLag keeps a group that nobody measures from showing no lag.
func (u *unmeasured) guessLag(g *status.Group, asked time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !g.Unmeasured {
		delete(u.since, g.Name)
		return
	}
	u.since[g.Name] = cmp.Or(u.since[g.Name], asked)
	g.Source.LagSeconds = time.Since(u.since[g.Name]).Seconds()
	for i := range g.Listeners {
		g.Listeners[i].LagSeconds = g.Source.LagSeconds
	}
}

// problems lists what is wrong with the cluster as a whole.
func (m *membership) problems() status.Alarms {
	problems := m.node.ownProblems()
	for _, problem := range m.gossip.Problems() {
		problems.Add(status.PeerMissing, "%s", problem)
	}
	for _, peer := range m.gossip.Members() {
		if problem := m.mismatch(peer); problem != "" {
			problems.Add(status.ConfigMismatch, "%s", problem)
		}
	}
	return problems
}

// ownProblems are those of the node as a whole.
func (n *Node) ownProblems() (problems status.Alarms) {
	if problem := n.reloadProblem.Load(); problem != nil {
		problems.Add(status.ReloadFailed, "%s", *problem)
	}
	for _, name := range n.dir.StartedGroups() {
		if n.config.Load().Groups.Named(name) == nil {
			problems.Add(status.GroupNotConfigured, "the data directory of node %s holds group %s, which is not in the configuration, and %s", n.name, name, datadir.KeptAdvice(name))
		}
	}
	return problems
}
