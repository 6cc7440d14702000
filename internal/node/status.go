package node

import (
	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/dispatch"
)

// Status is a node's standing at one moment, as GET /v1/status gives it.
type Status struct {
	Node   string        `json:"node"`
	Groups []GroupStatus `json:"groups"`
	// Problems are those of the cluster as a whole, such as configs that differ or a reload that failed.
	Problems []string `json:"problems,omitempty"`
}

// GroupStatus is one group's part of a Status.
type GroupStatus struct {
	Name      string           `json:"name"`
	Stream    string           `json:"stream"`
	Active    string           `json:"active"`
	Standby   string           `json:"standby"`
	Redundant bool             `json:"redundant"`
	Epoch     uint64           `json:"epoch"`
	Source    SourceStatus     `json:"source"`
	Queue     QueueStatus      `json:"queue"`
	Listeners []ListenerStatus `json:"listeners"`
	// Problems say why the group has no active node or standby, or cannot keep its lease.
	Problems []string `json:"problems,omitempty"`
}

// SourceStatus describes capture.
type SourceStatus struct {
	Name       string           `json:"name"`
	Connection connection.State `json:"connection"`
	// RetainedBytes is how much log the source keeps for this stream.
	RetainedBytes int64  `json:"retained_bytes"`
	Error         string `json:"error"`
}

// QueueStatus describes a group's queue.
type QueueStatus struct {
	DiskBytes int64 `json:"disk_bytes"`
	// Paused is set while capture waits for room; Error then gives the cause and the remedy.
	Paused bool   `json:"paused"`
	Error  string `json:"error"`
}

// ListenerStatus describes delivery to one listener.
type ListenerStatus struct {
	Name         string           `json:"name"`
	State        dispatch.State   `json:"state"`
	Connection   connection.State `json:"connection"`
	QueuedEvents uint64           `json:"queued_events"`
	LagSeconds   float64          `json:"lag_seconds"`
	// DeadLetters counts parked transactions.
	DeadLetters  int        `json:"dead_letters"`
	Conflicts    uint64     `json:"conflicts"`
	Replacements uint64     `json:"replacements"`
	Copy         CopyStatus `json:"copy"`
	Error        string     `json:"error"`
	// Alert is set while the oldest queued event is older than alert_threshold.
	Alert string `json:"alert"`
}

// CopyStatus describes the current copy, or the last.
type CopyStatus struct {
	Tables        int   `json:"tables"`
	TablesDone    int   `json:"tables_done"`
	Rows          int64 `json:"rows"`
	EstimatedRows int64 `json:"estimated_rows"`
}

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
		Conflicts: d.Conflicts, Replacements: d.Replacements, Copy: CopyStatus(d.Copy), Error: d.Error,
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
