package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/flow"
)

// capturePatience is how long a reload waits for the source to take up a new list of tables.
const capturePatience = 15 * time.Second

// Amendment is a group's next definition.
type Amendment struct {
	Next *config.Group
	// Discard lets tables be detached whose events have not all been delivered.
	Discard bool
	// cleared is the pipeline, if any, whose listeners are known to be done with the tables that they lose.
	cleared *pipeline
}

// concernedBy lists the listeners whose runs must end for an amendment. One that is refused gets
// another chance from each.
func (p *pipeline) concernedBy(m *Amendment) []*attachment {
	return slices.DeleteFunc(p.attached(), func(a *attachment) bool {
		next := m.Next.Listener(a.Name)
		return next != nil && next.Same(a.definition) && a.refused.Failure() == nil
	})
}

// Amend gives a running group a definition that differs only in listeners and subscribers.
func (s *Service) Amend(ctx context.Context, m *Amendment) error {
	release, err := s.exclude(ctx)
	if err != nil {
		return err
	}
	defer release()
	ctx, cancel := flow.Until(ctx, s.stopping)
	defer cancel()
	p := s.pipeline()
	was := p.Definition()
	ended := p.concernedBy(m)
	added := slices.ContainsFunc(m.Next.Listeners, func(l config.Listener) bool { return p.attachment(l.Name) == nil })
	if len(ended) == 0 && !added && was.SameSubscribers(*m.Next) {
		p.defined.Store(m.Next)
		return nil
	}
	err = p.haltFor(m, ended)
	p.defined.Store(m.Next)
	if p.isNew() || p.givenUp() {
		return errors.Join(err, s.restart())
	}
	if !was.SameSubscribers(*m.Next) {
		p.guests.dismiss()
	}
	// The new cursors come first, so that the queue keeps all that the new capture brings.
	begun, attachErr := p.reattach(s.work, ended)
	err = errors.Join(err, attachErr, p.recaptureAndWait(ctx))
	for _, a := range begun {
		p.launch(s.work, a)
	}
	if recordErr := p.lease.Record(ctx); recordErr != nil && ctx.Err() == nil {
		p.Log.Warn("the listeners' changes go into the lease with its next renewal", "error", recordErr)
	}
	return err
}

// LetGo ends the runs that an amendment concerns, in a group that is about to be opened again.
func (s *Service) LetGo(ctx context.Context, m *Amendment) error {
	release, err := s.exclude(ctx)
	if err != nil {
		return nil //nolint:nilerr // the term is over
	}
	defer release()
	p := s.pipeline()
	return p.haltFor(m, p.concernedBy(m))
}

func (p *pipeline) haltFor(m *Amendment, attachments []*attachment) error {
	return flow.Each(attachments, func(a *attachment) error {
		if a.halt(); a.closeErr != nil {
			a.Log.Warn("the listener did not close cleanly", "error", a.closeErr)
		}
		switch next := m.Next.Listener(a.Name); {
		case next == nil:
			return nil
		case m.Discard:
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
	for _, definition := range p.Definition().Listeners {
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
	if !replaced || p.Definition().Connector != nil { // whose barrier is a whole traversal
		return err
	}
	patient, cancel := context.WithTimeout(ctx, capturePatience)
	defer cancel()
	if _, err := p.barrier(patient); err != nil && ctx.Err() == nil {
		if failure := p.captured.Failure(); failure != nil {
			return failure
		}
		p.Log.Warn(fmt.Sprintf("the source has not taken up the new tables within %s, and the status shows when it has", capturePatience), "error", err)
	}
	return nil
}
