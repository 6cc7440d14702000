package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sqlsync-io/sqlsync/cluster/gossip"
	"github.com/sqlsync-io/sqlsync/cluster/link"
	"github.com/sqlsync-io/sqlsync/internal/config"
)

const (
	reportRoute = "/group/report"
	// reportTimeout is how long a member has to report, and reportGrace once the active has.
	reportTimeout = 1500 * time.Millisecond
	reportGrace   = 200 * time.Millisecond
)

const noStandby = "there is no standby, so the source keeps its log until it is delivered: start another eligible member"

// report is what one member knows of a group.
type report struct {
	Node string `json:"node"`
	// Runs is set if the member has a term, and Leased if its lease is valid too.
	Runs    bool        `json:"runs"`
	Leased  bool        `json:"leased"`
	Problem string      `json:"problem"`
	Group   GroupStatus `json:"group"`
	// NodeProblems are those of the member as a whole.
	NodeProblems []Alarm `json:"node_problems"`

	link    string
	failure error // why there is no answer
}

func (m *membership) answerReport(_ context.Context, group string) (report, error) {
	g := m.node.groups.find(group)
	if g == nil {
		return report{}, unknownGroup(group)
	}
	r := g.report()
	r.NodeProblems = m.node.ownProblems()
	return r, nil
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
	reports := make(survey, len(hosts))
	var asking sync.WaitGroup
	for i, peer := range hosts {
		asking.Go(func() {
			var r report
			var err error
			if peer.Name == m.node.name {
				r, err = m.answerReport(ctx, group)
			} else {
				r, err = link.Call[report](ctx, m.client, peer.Link, reportRoute, group)
			}
			if r.Leased {
				time.AfterFunc(reportGrace, cancel)
			}
			r.Node, r.link, r.failure = peer.Name, peer.Link, err
			reports[i] = r
		})
	}
	asking.Wait()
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

// describe says how a group stands, and what is wrong with it.
func (s survey) describe(definition config.Group) GroupStatus {
	status := idleStatus(definition)
	if len(s) == 0 {
		needs := "host_data: true"
		if definition.ServerGroup != "" {
			needs += fmt.Sprintf(" and %q in node.server_groups", definition.ServerGroup)
		}
		status.Problems = []string{"no eligible member is up, so nothing is captured or delivered: start a node that has " + needs}
		return status
	}
	best := s[0]
	if best.failure == nil {
		status = best.Group
		status.Unmeasured = !best.Runs || status.Unmeasured
	}
	switch {
	case !best.Runs && status.Active != "":
		status.Problems = []string{fmt.Sprintf("node %s holds the lease, but has not answered this node: if it is down, another takes over in a few seconds", status.Active)}
	case !best.Runs:
		status.Problems = []string{"no member is active"}
	case status.WantsStandby && status.Standby == "" && len(s) == 1:
		status.Problems = append(status.Problems, noStandby)
	}
	for _, r := range s {
		if r.Problem != "" {
			status.Problems = append(status.Problems, fmt.Sprintf("on node %s: %s", r.Node, r.Problem))
		} else if r.failure != nil && !best.Leased {
			status.Problems = append(status.Problems, fmt.Sprintf("node %s does not answer: %v", r.Node, r.failure))
		}
	}
	return status
}

func (m *membership) status(ctx context.Context) Status {
	groups := m.groups()
	s := Status{Node: m.node.name, Time: time.Now(), Groups: make([]GroupStatus, len(groups))}
	own := m.problems()
	if len(groups) == 0 {
		own = append(own, NoGroups.raise(errNoGroups.Error()))
	}
	surveys := make([]survey, len(groups))
	var asking sync.WaitGroup
	for i, g := range groups {
		asking.Go(func() { surveys[i] = m.survey(ctx, g.Name) })
	}
	asking.Wait()
	for i, g := range groups {
		s.Groups[i] = surveys[i].describe(g)
		m.guessLag(&s.Groups[i], s.Time)
		for _, r := range surveys[i] {
			own = append(own, slices.DeleteFunc(r.NodeProblems, func(a Alarm) bool { return slices.Contains(own, a) })...)
		}
	}
	return assess(s, own)
}

// guessLag keeps a group that nobody measures from showing no lag.
func (m *membership) guessLag(g *GroupStatus, asked time.Time) {
	if !g.Unmeasured {
		m.unmeasuredSince.Delete(g.Name)
		return
	}
	since, _ := m.unmeasuredSince.LoadOrStore(g.Name, asked)
	g.Source.LagSeconds = time.Since(since.(time.Time)).Seconds()
	for i := range g.Listeners {
		g.Listeners[i].LagSeconds = g.Source.LagSeconds
	}
}
