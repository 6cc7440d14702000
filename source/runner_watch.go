package source

import (
	"context"

	"github.com/sqlsync-io/sqlsync/connection"
)

// watchedSink is how a Runner learns that its connector is doing well.
type watchedSink struct {
	Sink
	runner *Runner
	// flushed is set once the connector has had to wait for its source.
	flushed bool
}

// Flush is the only sign that a connector without a barrier has read its backlog.
func (s *watchedSink) Flush() error {
	err := s.Sink.Flush()
	if err != nil || s.flushed {
		return err
	}
	s.flushed = true
	if _, barred := s.runner.config.Connector.(Barrierer); barred || len(s.runner.config.StateListeners) == 0 {
		return nil
	}
	if err = s.runner.config.Store.Sync(); err == nil {
		s.runner.connection.CaughtUp()
	}
	return err
}

// succeeded reports a traversal whose events are durable.
func (s *watchedSink) succeeded() {
	s.runner.failures = 0
	s.runner.connected()
	s.runner.connection.CaughtUp()
}

// failed reports a traversal that is not tried again before its time.
func (s *watchedSink) failed(err error) {
	was := s.runner.connection.State()
	if _ = s.runner.connection.Failed(err); was != connection.Polling {
		s.runner.log.Warn("a traversal failed; carrying on with the next", "error", err)
	}
}

// awaitBacklog reports when the queue holds all that the source had committed at the connect.
func (r *Runner) awaitBacklog(ctx context.Context) {
	source, barred := r.config.Connector.(Barrierer)
	if _, reports := source.(*Scheduler); reports || !barred || len(r.config.StateListeners) == 0 {
		return
	}
	end, err := source.Barrier(ctx)
	for failures := 1; err != nil; failures++ {
		if connection.Sleep(ctx, r.config.Delay.Delay(failures)) != nil {
			return
		}
		end, err = source.Barrier(ctx)
	}
	for ctx.Err() == nil {
		changed := r.config.Store.Changed()
		if r.config.Store.Checkpoint().Position >= end {
			r.connection.CaughtUp()
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}
