package node

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/sqlsync-io/sqlsync/cluster"
	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/arbiter"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/control"
	"github.com/sqlsync-io/sqlsync/internal/datadir"
	"github.com/sqlsync-io/sqlsync/internal/flow"
	"github.com/sqlsync-io/sqlsync/internal/parts"
	"github.com/sqlsync-io/sqlsync/internal/pipeline"
	"github.com/sqlsync-io/sqlsync/listener"
)

// hostedGroup is a group on a member that is eligible for it. It is the Host of its Coordinator,
// which decides when it runs here.
type hostedGroup struct {
	*pipeline.Group
	membership  *membership
	cluster     string
	sourceName  string
	arbiter     *arbiter.Arbiter
	coordinator *cluster.Coordinator
	// abandon ends when the process abandons the batches in hand.
	abandon flow.Ending
	// beginning is held while a term takes up the definition.
	beginning sync.Mutex
	// service is nil between terms.
	service atomic.Pointer[pipeline.Service]
}

func newHostedGroup(ctx context.Context, g *pipeline.Group, m *membership) (_ *hostedGroup, err error) {
	h := &hostedGroup{Group: g, membership: m, cluster: m.node.config.Load().Cluster.Name, abandon: flow.NewEnding()}
	stream := cmp.Or(h.StreamID(), datadir.NewStreamID())
	// A mistake in the parameters must stop the start, and not a takeover.
	for _, definition := range g.Definition().Listeners {
		if _, err := g.Kit().Rehearse(ctx, stream, []config.Listener{definition}, true); err != nil && !parts.LacksKey(err) {
			return nil, err
		}
	}
	db, err := g.Kit().Rehearse(ctx, stream, nil, true)
	if err != nil {
		return nil, err
	}
	h.sourceName = db.DefaultID()
	// The targets of what was a single node have seen its epoch.
	if saved := g.Stream(); saved.ID != "" {
		if err := g.Store.RaiseEpoch(max(saved.Epoch, pipeline.SoleEpoch)); err != nil {
			return nil, fmt.Errorf("group %s: %w", g.Name(), err)
		}
	}
	h.arbiter, err = parts.NewArbiter(*g.Definition(), h.cluster)
	return h, err
}

// enlist comes before the group is run, or asked anything.
func (h *hostedGroup) enlist() {
	d := h.Definition()
	h.coordinator = h.membership.member.Coordinate(cluster.Config{
		Group: h.Name(), ServerGroup: d.ServerGroup, Redundancy: d.Redundancy, Counted: d.Connector != nil, NewStream: datadir.NewStreamID(),
		Store: h.Store, Arbiter: h.arbiter, Host: h, Log: h.Log,
	})
}

// amend reaches the term that runs, if one does, and all later ones.
func (h *hostedGroup) amend(ctx context.Context, m *pipeline.Amendment) error {
	for {
		h.beginning.Lock()
		s := h.service.Load()
		if s == nil {
			h.Redefine(m.Next)
		}
		if h.beginning.Unlock(); s == nil {
			return nil
		}
		if err := s.Amend(ctx, m); !errors.Is(err, control.ErrStopping) {
			return err
		}
		if err := connection.Sleep(ctx, seekEvery); err != nil {
			return control.ErrStopping
		}
	}
}

// StreamID implements cluster.Host.
func (h *hostedGroup) StreamID() string { return h.Stream().ID }

// Bind implements cluster.Host.
func (h *hostedGroup) Bind(id string) error {
	return h.SetStream(datadir.Stream{ID: id, Source: h.sourceName, Cluster: h.cluster})
}

// Start implements cluster.Host.
func (h *hostedGroup) Start(granted *cluster.Term) (cluster.Pipeline, error) {
	h.beginning.Lock()
	defer h.beginning.Unlock()
	s, err := h.NewService(h.abandon, granted, datadir.Stream{Source: h.sourceName, Cluster: h.cluster})
	if err != nil {
		granted.Unfit(err)
		return nil, err
	}
	s.Start(h.abandon)
	h.service.Store(s)
	return h, nil
}

// Stop implements cluster.Pipeline.
func (h *hostedGroup) Stop(ctx context.Context) {
	s := h.service.Load()
	defer h.service.Store(nil)
	defer context.AfterFunc(ctx, s.Abandon)()
	if err := s.Stop(); err != nil {
		h.Log.Warn("a listener did not close cleanly", "error", err)
	}
}

func (h *hostedGroup) run(ctx, drain context.Context) error {
	defer context.AfterFunc(ctx, func() { h.abandon.End(nil) })()
	h.coordinator.Run(drain)
	return nil
}

// spent counts only a first start that has failed its checks. After any later failure the member
// stays, to show it and to be started again.
func (h *hostedGroup) spent() error {
	if s := h.service.Load(); s != nil && h.StreamID() == "" {
		return s.Exhausted()
	}
	return nil
}

func (h *hostedGroup) ready() bool {
	if s := h.service.Load(); s != nil {
		return s.Capturing()
	}
	standing := h.coordinator.Status()
	return standing.Active != "" && standing.Active != h.Node && standing.Problem == ""
}

func (h *hostedGroup) report() report {
	standing := h.coordinator.Status()
	r := report{Node: h.Node, Leased: standing.Role == cluster.Active, Problem: standing.Problem, Group: idleStatus(*h.Definition())}
	r.Runs = r.Leased || standing.Role == cluster.Unleased
	r.Group.Stream, r.Group.Source.Name = h.StreamID(), h.sourceName
	if s := h.service.Load(); s != nil {
		r.Group = s.Status()
	}
	r.Group.Active, r.Group.Standby, r.Group.Redundant, r.Group.Epoch = standing.Active, standing.Standby, standing.Redundant, standing.Epoch
	r.Group.WantsStandby = h.Definition().Redundancy > 0 && h.Store.Holding().Started
	return r
}

func (h *hostedGroup) running() *pipeline.Service { return h.service.Load() }

func (h *hostedGroup) execute(ctx context.Context, c control.Command) (json.RawMessage, error) {
	if c.Verb == control.Handover {
		successor, err := h.coordinator.Handover(ctx)
		if err != nil {
			return nil, err
		}
		return json.Marshal(control.Successor{Active: successor})
	}
	s := h.service.Load()
	if s == nil {
		return nil, cluster.ErrNotActive
	}
	result, err := s.Execute(ctx, c)
	if err != nil && (s.Stopping() || errors.As(err, new(listener.SupersededError))) {
		return nil, cluster.ErrNotActive
	}
	return result, err
}

func (h *hostedGroup) Close() error { return errors.Join(h.arbiter.Close(), h.Group.Close()) }
