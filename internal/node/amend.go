package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/config"
)

// capturePatience is how long a reload waits for the source to take up a new list of tables.
const capturePatience = 15 * time.Second

// amendment is a group's next definition.
type amendment struct {
	next    *config.Group
	discard bool
	// cleared is the pipeline, if any, whose listeners are known to be done with the tables that they lose.
	cleared *pipeline
}

// concerns reports whether a listener's run must end for the amendment. One that is refused gets
// another chance from each.
func (m *amendment) concerns(a *attachment) bool {
	next := listenerOf(m.next, a.Name)
	return next == nil || !next.Same(a.definition) || a.refused.failure() != nil
}

// amend gives a running group a definition that differs only in listeners and subscribers.
func (s *service) amend(ctx context.Context, m *amendment) error {
	release, err := s.exclude(ctx)
	if err != nil {
		return err
	}
	defer release()
	ctx, cancel := until(ctx, s.stopping)
	defer cancel()
	p := s.pipeline()
	was := p.definition()
	ended := slices.DeleteFunc(p.attached(), func(a *attachment) bool { return !m.concerns(a) })
	added := slices.ContainsFunc(m.next.Listeners, func(l config.Listener) bool { return p.attachment(l.Name) == nil })
	if len(ended) == 0 && !added && was.SameSubscribers(*m.next) {
		p.defined.Store(m.next)
		return nil
	}
	err = p.haltFor(m, ended)
	p.defined.Store(m.next)
	if p.isNew() || p.givenUp() {
		return errors.Join(err, s.restart())
	}
	if !was.SameSubscribers(*m.next) {
		p.guests.dismiss()
	}
	// The new cursors come first, so that the queue keeps all that the new capture brings.
	begun, attachErr := p.reattach(s.work, ended)
	err = errors.Join(err, attachErr, p.recaptureAndWait(ctx))
	for _, a := range begun {
		p.launch(s.work, a)
	}
	if recordErr := p.lease.Record(ctx); recordErr != nil && ctx.Err() == nil {
		p.log.Warn("the listeners' changes go into the lease with its next renewal", "error", recordErr)
	}
	return err
}

// letGo ends the runs that an amendment concerns, in a group that is about to be opened again.
func (s *service) letGo(ctx context.Context, m *amendment) error {
	release, err := s.exclude(ctx)
	if err != nil {
		return nil //nolint:nilerr // the term is over
	}
	defer release()
	p := s.pipeline()
	return p.haltFor(m, slices.DeleteFunc(p.attached(), func(a *attachment) bool { return !m.concerns(a) }))
}

func (p *pipeline) haltFor(m *amendment, attachments []*attachment) error {
	return each(attachments, func(a *attachment) error {
		if a.halt(); a.closeErr != nil {
			a.Log.Warn("the listener did not close cleanly", "error", a.closeErr)
		}
		switch next := listenerOf(m.next, a.Name); {
		case next == nil:
			return nil
		case m.discard:
			return p.attachOnly(a.Name, next.Tables)
		case m.cleared == p:
			return p.replaceTables(a.Name, a.Tables, next.Tables)
		}
		return nil
	})
}

// reattach makes an attachment for each listener that has none, or one of the ended.
func (p *pipeline) reattach(ctx context.Context, ended []*attachment) (made []*attachment, err error) {
	var all []*attachment
	for _, definition := range p.definition().Listeners {
		a := p.attachment(definition.Name)
		if a == nil || slices.Contains(ended, a) {
			var failure error
			if a, failure = p.newAttachment(ctx, definition); failure != nil {
				err = errors.Join(err, failure)
				continue
			}
			made = append(made, a)
		}
		all = append(all, a)
	}
	err = errors.Join(err, p.gaugeOrphans())
	p.mu.Lock()
	defer p.mu.Unlock()
	p.attachments = all
	return made, err
}

// recaptureAndWait returns once changes to newly attached tables are captured, or that takes long.
func (p *pipeline) recaptureAndWait(ctx context.Context) error {
	replaced, err := p.recapture()
	if !replaced || p.definition().Connector != nil { // whose barrier is a whole traversal
		return err
	}
	patient, cancel := context.WithTimeout(ctx, capturePatience)
	defer cancel()
	if _, err := p.barrier(patient); err != nil && ctx.Err() == nil {
		if failure := p.captured.failure(); failure != nil {
			return failure
		}
		p.log.Warn(fmt.Sprintf("the source has not taken up the new tables within %s, and the status shows when it has", capturePatience), "error", err)
	}
	return nil
}
