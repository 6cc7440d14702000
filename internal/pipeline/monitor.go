package pipeline

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/capture"
	"github.com/sqlsync-io/sqlsync/internal/parts"
	"github.com/sqlsync-io/sqlsync/internal/status"
	"github.com/sqlsync-io/sqlsync/source"
)

const (
	soundEvery = 2 * time.Second
	// soundLostEvery spares a source that capture cannot reach, or that refuses its password.
	soundLostEvery = 15 * time.Second
)

// meter is what a pipeline knows of its capture beyond the queue.
type meter struct {
	*capture.Capture
	// commitMicros is that of the transaction that was last begun.
	commitMicros atomic.Int64
	// eventsBefore is what the queue had counted when the pipeline was made.
	eventsBefore uint64

	mu        sync.Mutex
	lag       captureLag
	lastError *status.PastError
}

// Begin implements source.Sink.
func (m *meter) Begin(txn event.Transaction) {
	m.commitMicros.Store(txn.CommitMicros)
	m.Capture.Begin(txn)
}

// Retry implements source.ErrorHandler, to hear of failures however brief.
func (m *meter) Retry(err error, _ int) bool {
	m.failed(err, status.SourceDown)
	return true
}

func (m *meter) failed(err error, alarm status.AlarmName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lastError = &status.PastError{Message: err.Error(), Time: time.Now(), Remedy: alarm.Remedy()}
}

func (p *pipeline) capturePoint() capturePoint {
	point := capturePoint{at: time.Now(), position: p.queue.Head().Position, flowing: p.capturing() && p.queue.Stats().Paused == ""}
	if micros := p.sink.commitMicros.Load(); micros != 0 {
		point.commit = time.UnixMicro(micros)
	}
	return point
}

// monitor measures the source until ctx ends, also once capture has been given up.
func (p *pipeline) monitor(ctx context.Context) {
	var raised []status.AlarmName
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { // on its own, since a sounding may hang
		for connection.Sleep(ctx, soundEvery) == nil {
			raised = p.logAlarms(raised)
		}
	})
	_ = p.withReading(ctx, func(current context.Context, r *reading) error { // it never fails
		if gauged, can := parts.Ability[source.Gauged](r.Source); can {
			p.keepSounding(current, gauged.Gauge())
		} else {
			p.trustCapture(current)
		}
		return nil
	})
}

func (p *pipeline) keepSounding(ctx context.Context, gauge source.Gauge) {
	defer gauge.Close()
	for last, pause := time.Now(), watchInterval; connection.Sleep(ctx, pause) == nil; {
		pause = watchInterval
		capturing := p.capturing()
		if !capturing {
			p.sink.mu.Lock()
			p.sink.lag.answeredAt = time.Now() // silence counts from when capture is back
			p.sink.mu.Unlock()
		}
		if !capturing && (p.isNew() || time.Since(last) < soundLostEvery) {
			continue
		}
		asked := p.capturePoint()
		patient, cancel := context.WithTimeout(ctx, silentAfter)
		level, err := gauge.Measure(patient, p.sink.Checkpoint())
		cancel()
		last, pause = time.Now(), soundEvery
		p.sink.mu.Lock()
		if p.sink.lag.failure = err; err == nil {
			p.sink.lag.sounded(asked, level, last)
		}
		p.sink.mu.Unlock()
	}
}

// trustCapture takes a source that cannot be measured to be caught up whenever capture flows.
func (p *pipeline) trustCapture(ctx context.Context) {
	for connection.Sleep(ctx, soundEvery) == nil {
		now := p.capturePoint()
		p.sink.mu.Lock()
		if p.sink.lag.answeredAt = now.at; now.flowing {
			p.sink.lag.clearAt = now.at
		}
		p.sink.mu.Unlock()
	}
}

// logAlarms logs the beginning and the end of the alarms that no failure announces.
func (p *pipeline) logAlarms(before []status.AlarmName) (raised []status.AlarmName) {
	for _, alarm := range status.GroupAlarms(p.captureStatus()) {
		if !alarm.Name.Unannounced() {
			continue
		}
		if raised = append(raised, alarm.Name); !slices.Contains(before, alarm.Name) {
			p.Log.Warn(alarm.Message, "alarm", alarm.Name, "remedy", alarm.Remedy)
		}
	}
	for _, name := range before {
		if !slices.Contains(raised, name) {
			p.Log.Info("the alarm is over", "alarm", name)
		}
	}
	return raised
}
