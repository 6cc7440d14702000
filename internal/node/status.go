package node

import (
	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/dispatch"
)

// idleStatus describes a group that does not run.
func idleStatus(g config.Group) GroupStatus {
	s := GroupStatus{Name: g.Name, Source: SourceStatus{Connection: connection.Undefined}, Listeners: []ListenerStatus{}}
	for _, l := range g.Listeners {
		s.Listeners = append(s.Listeners, ListenerStatus{Name: l.Name, State: dispatch.Holding, Connection: connection.Undefined})
	}
	return s
}

func (p *pipeline) status() GroupStatus {
	stats := p.queue.Stats()
	s := GroupStatus{
		Listeners: []ListenerStatus{}, Name: p.Name, Stream: p.stream.ID, Active: p.node, Epoch: p.stream.Epoch,
		Source: SourceStatus{Name: p.source().DefaultID(), RetainedBytes: p.source().RetainedBytes()},
		Queue:  QueueStatus{DiskBytes: stats.DiskBytes, Paused: stats.Paused != "", Error: stats.Paused},
	}
	if problem := p.lag.Problem(); problem != "" {
		s.Problems = []string{problem}
	}
	var err error
	if s.Source.Connection, err = p.sourceState(); err != nil {
		s.Source.Error = err.Error()
	}
	for _, a := range p.attached() {
		s.Listeners = append(s.Listeners, p.listenerStatus(a))
	}
	for _, name := range p.orphans() {
		gauge := (*p.gauges.Load())[name]
		if gauge == nil {
			continue // the term is over, and the queue is another node's mirror
		}
		backlog := gauge.Status()
		s.Listeners = append(s.Listeners, ListenerStatus{
			Name: name, State: dispatch.Stopped, Connection: connection.Undefined,
			QueuedEvents: backlog.QueuedEvents, LagSeconds: backlog.LagSeconds, DeadLetters: p.queue.CountLetters(name),
			Error: "not in the configuration: add it again, or run: sqlsync listener remove " + p.Name + "/" + name,
		})
	}
	return s
}

func (p *pipeline) sourceState() (connection.State, error) {
	if err := p.captured.failure(); err != nil {
		return connection.Dead, err
	}
	if !p.lease.Leased() {
		return connection.Polling, errNoLease
	}
	c := p.reading.Load().runner.Connection()
	if c.State() == connection.Undefined {
		c = p.probe
	}
	return c.State(), c.Err()
}

func (p *pipeline) listenerStatus(a *attachment) ListenerStatus {
	d := a.Status()
	s := ListenerStatus{
		Name: a.Name, State: d.State, Connection: d.Connection, QueuedEvents: d.QueuedEvents, LagSeconds: d.LagSeconds,
		Conflicts: d.Conflicts, Replacements: d.Replacements, Copy: CopyStatus{Tables: d.Copy.Tables, TablesDone: d.Copy.TablesDone, Rows: d.Copy.Rows, EstimatedRows: d.Copy.EstimatedRows}, Error: d.Error,
		DeadLetters: p.queue.CountLetters(a.Name), Alert: d.Alert,
	}
	if err := a.probe.Err(); err != nil {
		s.State, s.Connection, s.Error = dispatch.Holding, a.probe.State(), err.Error()
	}
	if err := a.refused.failure(); err != nil {
		s.State, s.Connection, s.Error = dispatch.Holding, connection.Undefined, err.Error()
	}
	switch {
	case a.stopped.Load():
		s.State, s.Connection, s.Error = dispatch.Stopped, connection.Undefined, ""
	case a.ended.failure() != nil:
		s.Connection = connection.Dead
	case a.ended.Err() != nil:
		s.State = dispatch.Stopped
	}
	return s
}
