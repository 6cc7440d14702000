package node

import (
	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/dispatch"
)

// Status is a node's standing at one moment, as GET /v1/status gives it.
type Status struct {
	Node   string        `json:"node"`
	Groups []GroupStatus `json:"groups"`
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
	// DeadLetters counts parked transactions. A listener that holds parks none.
	DeadLetters  uint64     `json:"dead_letters"`
	Conflicts    uint64     `json:"conflicts"`
	Replacements uint64     `json:"replacements"`
	Copy         CopyStatus `json:"copy"`
	Error        string     `json:"error"`
}

// CopyStatus describes the current copy, or the last.
type CopyStatus struct {
	Tables        int   `json:"tables"`
	TablesDone    int   `json:"tables_done"`
	Rows          int64 `json:"rows"`
	EstimatedRows int64 `json:"estimated_rows"`
}

func (p *pipeline) status(node string) GroupStatus {
	stats := p.queue.Stats()
	s := GroupStatus{
		Name: p.Name, Stream: p.stream, Active: node, Epoch: p.epoch,
		Source: SourceStatus{Name: p.db.DefaultID(), RetainedBytes: p.db.RetainedBytes()},
		Queue:  QueueStatus{DiskBytes: stats.DiskBytes, Paused: stats.Paused != "", Error: stats.Paused},
	}
	var err error
	if s.Source.Connection, err = p.sourceState(); err != nil {
		s.Source.Error = err.Error()
	}
	for _, a := range p.attachments {
		s.Listeners = append(s.Listeners, p.listenerStatus(a))
	}
	for _, name := range p.orphans() {
		backlog := p.gauges[name].Status()
		s.Listeners = append(s.Listeners, ListenerStatus{
			Name: name, State: dispatch.Stopped, Connection: connection.Undefined,
			QueuedEvents: backlog.QueuedEvents, LagSeconds: backlog.LagSeconds,
			Error: "not in the configuration: add it again, or run: sqlsync listener remove " + p.Name + "/" + name,
		})
	}
	return s
}

func (p *pipeline) sourceState() (connection.State, error) {
	if err := p.captured.failure(); err != nil {
		return connection.Dead, err
	}
	c := p.runner.Connection()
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
	}
	if err := a.probe.Err(); err != nil {
		s.State, s.Connection, s.Error = dispatch.Holding, a.probe.State(), err.Error()
	}
	if a.ended.failure() != nil {
		s.Connection = connection.Dead
	} else if a.ended.Err() != nil {
		s.State = dispatch.Stopped
	}
	return s
}
