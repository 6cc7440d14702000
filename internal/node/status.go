package node

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/dispatch"
	"github.com/sqlsync-io/sqlsync/source"
)

// idleStatus describes a group that does not run.
func idleStatus(g config.Group) GroupStatus {
	s := GroupStatus{Name: g.Name, Unmeasured: true, Source: SourceStatus{Connection: connection.Undefined}, Listeners: []ListenerStatus{}}
	for _, l := range g.Listeners {
		s.Listeners = append(s.Listeners, ListenerStatus{Name: l.Name, Type: l.Type, State: dispatch.Holding, Connection: connection.Undefined, Tables: []TableStatus{}})
	}
	return s
}

// status has all but the verdicts.
func (p *pipeline) status() GroupStatus {
	s := p.captureStatus()
	for _, a := range p.attached() {
		l := p.listenerStatus(a)
		l.DeliveredEvents, l.Tables = tableStatuses(a.Dispatcher)
		s.Listeners = append(s.Listeners, l)
	}
	for _, name := range p.orphans() {
		gauge := (*p.gauges.Load())[name]
		if gauge == nil {
			continue // the term is over, and the queue is another node's mirror
		}
		backlog := gauge.Status()
		s.Listeners = append(s.Listeners, ListenerStatus{
			Name: name, State: dispatch.Stopped, Connection: connection.Undefined, Tables: []TableStatus{},
			QueuedEvents: backlog.QueuedEvents, LagSeconds: backlog.LagSeconds, DeadLetters: p.queue.CountLetters(name),
			Error: "not in the configuration: add it again, or run: sqlsync listener remove " + p.Name + "/" + name,
		})
	}
	for i := range s.Listeners {
		l := &s.Listeners[i]
		l.LagSeconds, l.LagBytes = max(l.LagSeconds, s.Source.LagSeconds), p.queue.SizeOfLast(l.QueuedEvents)+s.Source.LagBytes
		s.Queue.Events = max(s.Queue.Events, l.QueuedEvents)
	}
	s.Queue.Bytes = p.queue.SizeOfLast(s.Queue.Events)
	return s
}

// captureStatus is a status without the listeners and their backlog.
func (p *pipeline) captureStatus() GroupStatus {
	stats := p.queue.Stats()
	free, _ := p.queue.FreeBytes() // a disk that cannot be asked shows as full
	s := GroupStatus{
		Listeners: []ListenerStatus{}, Name: p.Name, Stream: p.stream.ID, Active: p.node, Epoch: p.stream.Epoch, Source: p.sourceStatus(),
		Queue: QueueStatus{DiskBytes: stats.DiskBytes, MaxDiskBytes: p.definition().MaxQueueDisk, FreeBytes: free, Paused: stats.Paused != "", Error: stats.Paused},
	}
	if s.Source.GivenUp != "" {
		s.Problems = []string{s.Source.GivenUp}
	}
	return s
}

func (p *pipeline) sourceStatus() SourceStatus {
	s := SourceStatus{
		Name: p.source().DefaultID(), RetainedBytes: p.source().RetainedBytes(), MaxLagBytes: p.definition().MaxSourceLag, GivenUp: p.lag.Problem(),
		CapturedEvents: max(p.queue.Head().Events, p.sink.eventsBefore) - p.sink.eventsBefore, Tables: len(p.sink.CapturedSince()),
	}
	var err error
	if s.Connection, err = p.sourceState(); err != nil {
		s.Error = err.Error()
	} else if !p.capturing() {
		s.Connection = connection.Undefined // it has passed its checks, and is being set up
	}
	now := p.capturePoint()
	p.sink.mu.Lock()
	defer p.sink.mu.Unlock()
	lag, unread := p.sink.lag.read(now)
	s.LagSeconds, s.LagBytes, s.Silence = lag.Seconds(), unread, p.sink.lag.silence(now.at)
	if _, keeps := p.source().Connector.(source.LogKeeper); keeps {
		s.RetainedBytes = max(s.RetainedBytes, unread)
	}
	if s.LastError = p.sink.lastError; s.LastError == nil && err != nil {
		s.LastError = &PastError{Message: s.Error, Time: now.at, Remedy: alarmKinds[SourceDown].remedy}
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

// listenerStatus leaves out the counts of events, and the source's share of the lag.
func (p *pipeline) listenerStatus(a *attachment) ListenerStatus {
	d := a.Status()
	s := ListenerStatus{
		Name: a.Name, Type: a.definition.Type, State: d.State, Connection: d.Connection, QueuedEvents: d.QueuedEvents, LagSeconds: d.LagSeconds,
		LagLimitSeconds: cmp.Or(a.AlertThreshold, usualLagLimit+a.BatchInterval).Seconds(),
		Failures:        d.Failures, Conflicts: d.Conflicts, Replacements: d.Replacements, Error: d.Error, DeadLetters: p.queue.CountLetters(a.Name), Alert: d.Alert,
		Copy: CopyStatus{
			Tables: d.Copy.Tables, TablesDone: d.Copy.TablesDone, Rows: d.Copy.Rows, EstimatedRows: d.Copy.EstimatedRows,
			RowsPerSecond: d.Pace.RowsPerSecond, SecondsLeft: d.Pace.Left.Seconds(), IdleSeconds: d.Pace.Idle.Seconds(),
		},
	}
	if err := a.probe.Err(); err != nil {
		s.State, s.Connection, s.Error = dispatch.Holding, a.probe.State(), err.Error()
	}
	if err := a.refused.failure(); err != nil {
		s.State, s.Connection, s.Error = dispatch.Holding, connection.Undefined, err.Error()
	}
	alarm := ListenerHolding
	switch {
	case a.stopped.Load():
		s.State, s.Connection, s.Error = dispatch.Stopped, connection.Undefined, ""
	case a.ended.failure() != nil:
		alarm, s.Connection, s.Error = ListenerFailed, connection.Dead, cmp.Or(s.Error, a.ended.failure().Error())
	case a.ended.Err() != nil:
		s.State = dispatch.Stopped
	}
	last := d.LastFailure
	if s.Error != "" && s.Error != last.Message {
		last = dispatch.Failure{Message: s.Error, At: time.Now()}
	}
	if last.Message != "" {
		s.LastError = &PastError{Message: last.Message, Time: last.At, Remedy: alarm.remedyFor(p.Name, a.Name)}
	}
	return s
}

func tableStatuses(d *dispatch.Dispatcher) (total uint64, tables []TableStatus) {
	total, counts := d.Counts()
	copies := map[event.TableName]*TableCopy{}
	for _, t := range d.Status().Copy.Table {
		if tally := counts[t.Name]; !t.Done {
			counts[t.Name], copies[t.Name] = tally, &TableCopy{t.Rows, t.EstimatedRows}
		}
	}
	tables = make([]TableStatus, 0, len(counts))
	for name, c := range counts {
		tables = append(tables, TableStatus{name.String(), c.Copied, c.Inserts, c.Updates, c.Deletes, c.Truncates, copies[name]})
	}
	slices.SortFunc(tables, func(a, b TableStatus) int { return strings.Compare(a.Name, b.Name) })
	return total, tables
}
