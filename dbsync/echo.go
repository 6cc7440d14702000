package dbsync

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/schema"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
)

// No log says reliably who changed a table. So each listener records the form in which its own DDL
// has left a table, and a listener that reads that database looks there: if the table has that form,
// and the other listener brings changes from this one's target, the change is an echo of the target's.

// authorship is the part of a table's record that tells echoes.
type authorship struct {
	// Form stands for the target's table as this listener's DDL left it. It is empty while such DDL may
	// be under way, and othersForm if the last change was not this listener's.
	Form string `json:"form,omitempty"`
	// Echoed is when the definition was last taken from the source as the doing of a stream from the
	// target. The source may yet report steps that led to it.
	Echoed time.Time `json:"echoed,omitzero"`
}

const (
	othersForm = "-"
	// echoLasts allows for a source that reports late, and for its clock.
	echoLasts = time.Minute
)

func echoedNow() authorship { return authorship{Form: othersForm, Echoed: time.Now()} }

func formOf(t *event.Table) string {
	text, _ := json.Marshal(event.Table{Columns: t.Columns, Key: t.Key, Indexes: t.Indexes, Checks: t.Checks, ForeignKeys: t.ForeignKeys}) // it holds only plain values
	return digest(string(text))
}

// noteForms records the forms of the bound tables whose DDL is done.
func (s *Synchronizer) noteForms(ctx context.Context) error {
	var done []record
	for _, t := range s.tables {
		if t.Form != "" || t.Phase != ready || t.Pending != nil || t.Owed {
			continue
		}
		if t.Form = formOf(t.plan.Description.Table); !t.Created && t.Altered == 0 && (t.NoRows || t.Keep) {
			t.Form = othersForm
		}
		done = append(done, t.record)
	}
	if done == nil {
		return nil
	}
	return s.fencedTransact(ctx, func(session target.Session) error { return s.ledger.save(ctx, session, done...) })
}

// loopCheck spares a batch a visit to the source for each of its schema changes. They were all made
// before the first visit, so none is an echo if no stream from the target wrote there by then.
type loopCheck struct{ ruledOut bool }

// absorbEcho takes a schema change into the table's record alone, if it began on the target.
func (s *Synchronizer) absorbEcho(ctx context.Context, t *table, e *event.Event, loop *loopCheck) (absorbed bool, _ error) {
	if loop.ruledOut {
		return false, nil
	}
	name, a := e.Table.TableName, e.Alteration()
	opposites, err := s.opposites(ctx, name)
	if err != nil || opposites == nil {
		loop.ruledOut = err == nil
		return false, err
	}
	o := opposites[name]
	switch gone := a.Dropped || a.NewName(name) != name; {
	case gone && o.shaped(): // the target has a new table of that name, and by now so has the source
		a = schema.ByName(t.Definition, o.table)
	case a.Dropped && !t.Created:
		// The target may have made a new table of that name. Either way, it is the original.
		s.log.Info("the source's table is gone, and the target keeps its own, since it feeds the source", "table", name.String())
		return true, s.thenResume(ctx, func(session target.Session) error { return s.ledger.forget(ctx, session, name) })
	case !o.shaped():
		return false, nil
	case !a.Recopy && schema.Precedes(t.Definition, schema.Respell(t.Definition, a)):
		a = schema.Complete(t.Definition, schema.Respell(t.Definition, a))
	case a.Recopy && e.Transaction.CommitTime().After(t.Echoed.Add(echoLasts)) && formOf(t.Definition) == formOf(o.table):
		return false, nil // only rows have changed, and not through a stream
	default:
		if a.Recopy && formOf(t.Definition) == formOf(o.table) {
			s.log.Warn("a rewrite of the source's table is taken for part of a change that came from the target: if you made it yourself, run sqlsync verify",
				"table", name.String(), "change", a.Cause)
		}
		a = schema.ByName(t.Definition, o.table)
	}
	r := t.record
	r.Pending = &migration{step: step{a, e.TotalOrder}, Position: e.Transaction.Position}
	r = r.after(false)
	r.Owed, r.authorship = false, echoedNow()
	return true, s.thenResume(ctx, func(session target.Session) error {
		if err := s.amendChildren(ctx, session, s.children(name), name, a); err != nil {
			return err
		}
		return s.ledger.save(ctx, session, r)
	})
}

// bindEarly answers a failure to bind a table. The target's may have had a change whose echo is
// still to come, and the stream cannot get there while the table does not fit.
func (s *Synchronizer) bindEarly(ctx context.Context, t *table, there *target.Description, misfit error) error {
	name := t.Definition.TableName
	opposites, _ := s.opposites(ctx, name) // the misfit says more
	switch o := opposites[name]; {
	case o.record == nil:
		return misfit
	case o.shaped():
		if t.Definition = o.table; s.bind(t, there) == nil {
			t.authorship = echoedNow()
			return s.saveRecord(ctx, t)
		}
	}
	return fmt.Errorf("%w. If the target's table was altered, this ends once the stream from there has followed", misfit)
}
