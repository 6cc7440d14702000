package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/sqlsync-io/sqlsync/cluster"
	"github.com/sqlsync-io/sqlsync/internal/arbiter"
	"github.com/sqlsync-io/sqlsync/listener"
	"github.com/sqlsync-io/sqlsync/source"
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
	cluster     string
	sourceName  string
	arbiter     *arbiter.Arbiter
	coordinator *cluster.Coordinator
	// abandon ends when the process abandons the batches in hand.
	abandon ending
	// service is nil between terms.
	service atomic.Pointer[service]
}

func newHostedGroup(ctx context.Context, g *group, clusterName string) (_ *hostedGroup, err error) {
	h := &hostedGroup{group: g, cluster: clusterName, abandon: newEnding()}
	if err := h.rehearse(ctx); err != nil {
		return nil, err
	}
	// The targets of what was a single node have seen its epoch.
	if saved := g.bound(); saved.ID != "" {
		if err := g.store.RaiseEpoch(max(saved.Epoch, soleEpoch)); err != nil {
			return nil, fmt.Errorf("group %s: %w", g.Name, err)
		}
	}
	h.arbiter, err = newArbiter(*g.definition(), clusterName)
	return h, err
}

// rehearse makes the source and the listeners once, so that a mistake in their parameters stops
// the start and not a takeover.
func (h *hostedGroup) rehearse(ctx context.Context) error {
	id := newStreamID()
	db, err := newSource(*h.definition(), source.Config{Stream: id, Shared: true, Log: h.log})
	if err != nil {
		return err
	}
	h.sourceName = db.DefaultID()
	for _, definition := range h.definition().Listeners {
		l, err := h.newListener(ctx, definition, id, db)
		if err == nil {
			err = closeListener(l)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// enlist comes before any other method.
func (h *hostedGroup) enlist(member *cluster.Member) {
	h.coordinator = member.Coordinate(cluster.Config{
		Group: h.Name, ServerGroup: h.definition().ServerGroup, Redundancy: h.definition().Redundancy, NewStream: newStreamID(),
		Store: h.store, Arbiter: h.arbiter, Host: h, Log: h.log,
	})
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
	r.WantsStandby = h.definition().Redundancy > 0 && h.store.Holding().Started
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

func (h *hostedGroup) close() error { return errors.Join(h.arbiter.Close(), h.store.Close()) }
