package pipeline

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dispatch"
	"github.com/sqlsync-io/sqlsync/internal/status"
	"github.com/sqlsync-io/sqlsync/source"
)

// Status has all but the verdicts.
func (s *Service) Status() status.Group { return s.pipeline().status() }

func (p *pipeline) status() status.Group {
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
		s.Listeners = append(s.Listeners, status.Listener{
			Name: name, State: dispatch.Stopped, Connection: connection.Undefined, Tables: []status.Table{},
			QueuedEvents: backlog.QueuedEvents, LagSeconds: backlog.LagSeconds, DeadLetters: p.queue.CountLetters(name),
			Error: "not in the configuration: add it again, or run: sqlsync listener remove " + p.name + "/" + name,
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
func (p *pipeline) captureStatus() status.Group {
	stats := p.queue.Stats()
	free, _ := p.queue.FreeBytes() // a disk that cannot be asked shows as full
	s := status.Group{
		Listeners: []status.Listener{}, Name: p.name, Stream: p.stream.ID, Active: p.Node, Epoch: p.stream.Epoch, Source: p.sourceStatus(),
		Queue: status.Queue{DiskBytes: stats.DiskBytes, MaxDiskBytes: p.Definition().MaxQueueDisk, FreeBytes: free, Paused: stats.Paused != "", Error: stats.Paused},
	}
	if s.Source.GivenUp != "" {
		s.Problems = []string{s.Source.GivenUp}
	}
	return s
}

func (p *pipeline) sourceStatus() status.Source {
	s := status.Source{
		Name: p.source().DefaultID(), RetainedBytes: p.source().RetainedBytes(), MaxLagBytes: p.Definition().MaxSourceLag, GivenUp: p.lag.Problem(),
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
		s.LastError = &status.PastError{Message: s.Error, Time: now.at, Remedy: status.SourceDown.Remedy()}
	}
	return s
}

// listenerStatus leaves out the counts of events, and the source's share of the lag.
func (p *pipeline) listenerStatus(a *attachment) status.Listener {
	d := a.Status()
	s := status.Listener{
		Name: a.Name, Type: a.definition.Type, State: d.State, Connection: d.Connection, QueuedEvents: d.QueuedEvents, LagSeconds: d.LagSeconds,
		LagLimitSeconds: cmp.Or(a.AlertThreshold, status.UsualLagLimit+a.BatchInterval).Seconds(),
		Failures:        d.Failures, Conflicts: d.Conflicts, Replacements: d.Replacements, Error: d.Error, DeadLetters: p.queue.CountLetters(a.Name), Alert: d.Alert,
		Copy: status.Copy{
			Tables: d.Copy.Tables, TablesDone: d.Copy.TablesDone, Rows: d.Copy.Rows, EstimatedRows: d.Copy.EstimatedRows,
			RowsPerSecond: d.Pace.RowsPerSecond, SecondsLeft: d.Pace.Left.Seconds(), IdleSeconds: d.Pace.Idle.Seconds(),
		},
	}
	if err := a.probe.Err(); err != nil {
		s.State, s.Connection, s.Error = dispatch.Holding, a.probe.State(), err.Error()
	}
	if err := a.refused.Failure(); err != nil {
		s.State, s.Connection, s.Error = dispatch.Holding, connection.Undefined, err.Error()
	}
	alarm := status.ListenerHolding
	switch {
	case a.stopped.Load():
		s.State, s.Connection, s.Error = dispatch.Stopped, connection.Undefined, ""
	case a.ended.Failure() != nil:
		alarm, s.Connection, s.Error = status.ListenerFailed, connection.Dead, cmp.Or(s.Error, a.ended.Failure().Error())
	case a.ended.Err() != nil:
		s.State = dispatch.Stopped
	}
	last := d.LastFailure
	if s.Error != "" && s.Error != last.Message {
		last = dispatch.Failure{Message: s.Error, At: time.Now()}
	}
	if last.Message != "" {
		s.LastError = &status.PastError{Message: last.Message, Time: last.At, Remedy: alarm.RemedyFor(p.name, a.Name)}
	}
	return s
}

func tableStatuses(d *dispatch.Dispatcher) (total uint64, tables []status.Table) {
	total, counts := d.Counts()
	copies := map[event.TableName]*status.TableCopy{}
	for _, t := range d.Status().Copy.Table {
		if tally := counts[t.Name]; !t.Done {
			counts[t.Name], copies[t.Name] = tally, &status.TableCopy{Rows: t.Rows, EstimatedRows: t.EstimatedRows}
		}
	}
	tables = make([]status.Table, 0, len(counts))
	for name, c := range counts {
		tables = append(tables, status.Table{
			Name: name.String(), Copied: c.Copied, Inserts: c.Inserts, Updates: c.Updates, Deletes: c.Deletes, Truncates: c.Truncates, Copy: copies[name],
		})
	}
	slices.SortFunc(tables, func(a, b status.Table) int { return strings.Compare(a.Name, b.Name) })
	return total, tables
}
