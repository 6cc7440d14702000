package node

import (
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
	"github.com/sqlsync-io/sqlsync/listener"
)

// Handover makes a group's standby active. Its result is a Successor.
const Handover Verb = "handover"

// Successor names the node that a handover has made active.
type Successor struct {
	Active string `json:"active"`
}

func init() { define(Handover, operation{route: "POST /v1/groups/{group}/handover", once: true}) }

// hostedGroup is a group on a member that is eligible for it. It is the Host of its Coordinator,
// which decides when it runs here.
type hostedGroup struct {
	*group
	membership  *membership
	cluster     string
	sourceName  string
	arbiter     *arbiter.Arbiter
	coordinator *cluster.Coordinator
	// abandon ends when the process abandons the batches in hand.
	abandon ending
	// beginning is held while a term takes up the definition.
	beginning sync.Mutex
	// service is nil between terms.
	service atomic.Pointer[service]
}

func newHostedGroup(ctx context.Context, g *group, m *membership) (_ *hostedGroup, err error) {
	h := &hostedGroup{group: g, membership: m, cluster: m.node.config.Load().Cluster.Name, abandon: newEnding()}
	// A mistake in the parameters must stop the start, and not a takeover.
	for _, definition := range g.definition().Listeners {
		if _, err := g.rehearse(ctx, []config.Listener{definition}, true); err != nil && !lacksKey(err) {
			return nil, err
		}
	}
	db, err := g.rehearse(ctx, nil, true)
	if err != nil {
		return nil, err
	}
	h.sourceName = db.DefaultID()
	// The targets of what was a single node have seen its epoch.
	if saved := g.bound(); saved.ID != "" {
		if err := g.store.RaiseEpoch(max(saved.Epoch, soleEpoch)); err != nil {
			return nil, fmt.Errorf("group %s: %w", g.Name, err)
		}
	}
	h.arbiter, err = newArbiter(*g.definition(), h.cluster)
	return h, err
}

// enlist comes before the group is run, or asked anything.
func (h *hostedGroup) enlist() {
	d := h.definition()
	h.coordinator = h.membership.member.Coordinate(cluster.Config{
		Group: h.Name, ServerGroup: d.ServerGroup, Redundancy: d.Redundancy, Counted: d.Connector != nil, NewStream: newStreamID(),
		Store: h.store, Arbiter: h.arbiter, Host: h, Log: h.log,
	})
}

// amend reaches the term that runs, if one does, and all later ones.
func (h *hostedGroup) amend(ctx context.Context, m *amendment) error {
	for {
		h.beginning.Lock()
		s := h.service.Load()
		if s == nil {
			h.defined.Store(m.next)
		}
		if h.beginning.Unlock(); s == nil {
			return nil
		}
		if err := s.amend(ctx, m); !errors.Is(err, ErrStopping) {
			return err
		}
		if err := connection.Sleep(ctx, seekEvery); err != nil {
			return ErrStopping
		}
	}
}

// Stream implements cluster.Host.
func (h *hostedGroup) Stream() string { return h.bound().ID }

// Bind implements cluster.Host.
func (h *hostedGroup) Bind(id string) error {
	return h.bind(stream{ID: id, Source: h.sourceName, Cluster: h.cluster})
}

// Start implements cluster.Host.
func (h *hostedGroup) Start(granted *cluster.Term) (cluster.Pipeline, error) {
	t := &term{lease: granted, queue: granted.Queue, releasable: released{granted}, stream: stream{
		ID: granted.Stream, Source: h.sourceName, Cluster: h.cluster, Epoch: granted.Epoch, Holder: granted.Holder.Name + " " + granted.Holder.Instance,
	}}
	h.beginning.Lock()
	defer h.beginning.Unlock()
	var s *service
	var err error
	if h.store.Holding().Started {
		err = h.bind(t.stream)
	}
	if err == nil {
		s, err = newService(h.abandon, h.group, t)
	}
	if err != nil {
		granted.Unfit(err)
		return nil, err
	}
	s.start(h.abandon)
	h.service.Store(s)
	return h, nil
}

// Stop implements cluster.Pipeline.
func (h *hostedGroup) Stop(ctx context.Context) {
	s := h.service.Load()
	defer h.service.Store(nil)
	defer context.AfterFunc(ctx, s.abandon)()
	if err := s.stop(); err != nil {
		h.log.Warn("a listener did not close cleanly", "error", err)
	}
}

func (h *hostedGroup) run(ctx, drain context.Context) error {
	defer context.AfterFunc(ctx, func() { h.abandon.end(nil) })()
	h.coordinator.Run(drain)
	return nil
}

// spent counts only a first start that has failed its checks. After any later failure the member
// stays, to show it and to be started again.
func (h *hostedGroup) spent() error {
	if s := h.service.Load(); s != nil && h.Stream() == "" {
		return s.exhausted()
	}
	return nil
}

func (h *hostedGroup) ready() bool {
	if s := h.service.Load(); s != nil {
		return s.pipeline().capturing()
	}
	status := h.coordinator.Status()
	return status.Active != "" && status.Active != h.node && status.Problem == ""
}

func (h *hostedGroup) report() report {
	status := h.coordinator.Status()
	r := report{Node: h.node, Leased: status.Role == cluster.Active, Problem: status.Problem, Group: idleStatus(*h.definition())}
	r.Runs = r.Leased || status.Role == cluster.Unleased
	r.Group.Stream, r.Group.Source.Name = h.Stream(), h.sourceName
	if s := h.service.Load(); s != nil {
		r.Group = s.pipeline().status()
	}
	r.Group.Active, r.Group.Standby, r.Group.Redundant, r.Group.Epoch = status.Active, status.Standby, status.Redundant, status.Epoch
	r.Group.WantsStandby = h.definition().Redundancy > 0 && h.store.Holding().Started
	return r
}

func (h *hostedGroup) running() *service { return h.service.Load() }

func (h *hostedGroup) execute(ctx context.Context, c Command) (json.RawMessage, error) {
	if c.Verb == Handover {
		successor, err := h.coordinator.Handover(ctx)
		if err != nil {
			return nil, err
		}
		return json.Marshal(Successor{successor})
	}
	s := h.service.Load()
	if s == nil {
		return nil, cluster.ErrNotActive
	}
	result, err := s.execute(ctx, c)
	if err != nil && (s.stopping.Err() != nil || errors.As(err, new(listener.SupersededError))) {
		return nil, cluster.ErrNotActive
	}
	return result, err
}

func (h *hostedGroup) close() error { return errors.Join(h.arbiter.Close(), h.closeFolder()) }
