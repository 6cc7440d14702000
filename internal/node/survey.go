package node

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/cluster/gossip"
	"github.com/sqlsync-io/sqlsync/cluster/link"
	"github.com/sqlsync-io/sqlsync/internal/control"
	"github.com/sqlsync-io/sqlsync/internal/flow"
	"github.com/sqlsync-io/sqlsync/internal/status"
)

const (
	// reportTimeout is how long a member has to report, and reportGrace once the active has.
	reportTimeout = 1500 * time.Millisecond
	reportGrace   = 200 * time.Millisecond
)

// report is what one member knows of a group.
type report struct {
	Node string `json:"node"`
	// Runs is set if the member has a term, and Leased if its lease is valid too.
	Runs    bool         `json:"runs"`
	Leased  bool         `json:"leased"`
	Problem string       `json:"problem"`
	Group   status.Group `json:"group"`
	// NodeProblems are those of the member as a whole.
	NodeProblems []status.Alarm `json:"node_problems"`

	link    string
	failure error // why there is no answer
}

func (m *membership) answerReport(_ context.Context, group string) (report, error) {
	g := m.node.groups.find(group)
	if g == nil {
		return report{}, control.UnknownGroup(group)
	}
	r := g.report()
	r.NodeProblems = m.node.ownProblems()
	return r, nil
}

func (m *membership) askForReport(ctx context.Context, peer gossip.Member, group string) (report, error) {
	if peer.Name == m.node.name {
		return m.answerReport(ctx, group)
	}
	return link.Call[report](ctx, m.client, peer.Link, control.ReportRoute, group)
}

// survey is the reports of the members that may run a group, the best informed first.
type survey []report

// survey asks the members that may run a group, but for those that it is told to skip.
func (m *membership) survey(ctx context.Context, group string, skip ...string) survey {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	hosts := slices.DeleteFunc(m.gossip.Members(), func(peer gossip.Member) bool {
		_, hosts := peer.Groups[group]
		return !hosts || slices.Contains(skip, peer.Name)
	})
	reports := flow.Map(hosts, func(peer gossip.Member) report {
		r, err := m.askForReport(ctx, peer, group)
		if r.Leased {
			time.AfterFunc(reportGrace, cancel)
		}
		r.Node, r.link, r.failure = peer.Name, peer.Link, err
		return r
	})
	slices.SortStableFunc(reports, func(a, b report) int {
		return cmp.Or(before(a.Leased, b.Leased), before(a.failure == nil, b.failure == nil), cmp.Compare(b.Group.Epoch, a.Group.Epoch), before(a.Runs, b.Runs))
	})
	return reports
}

// before orders true before false.
func before(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// active returns the report of the member that runs the group, if it has answered.
func (s survey) active() (report, bool) {
	if len(s) == 0 {
		return report{}, false
	}
	return s[0], s[0].Runs
}
