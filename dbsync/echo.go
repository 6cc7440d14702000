package dbsync

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/schema"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/listener"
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
	var done []*table
	for _, t := range s.tables {
		if t.Form == "" && t.Phase == ready && t.Pending == nil && !t.Owed {
			done = append(done, t)
		}
	}
	if done == nil {
		return nil
	}
	return s.fencedTransact(ctx, func(session target.Session) error {
		for _, t := range done {
			if t.Form = formOf(t.plan.Description.Table); !t.Created && t.Altered == 0 && (t.NoRows || t.Keep) {
				t.Form = othersForm
			}
			if err := s.ledger.save(ctx, session, t.record); err != nil {
				return err
			}
		}
		return nil
	})
}

// opposite is what streams from the target have to do with one of the source's tables.
type opposite struct {
	// record is theirs, or nil if they do not write the table.
	*record
	// table is as the source has it now, if they write it.
	table *event.Table
}

// shaped reports whether the last change to the table was theirs.
func (o opposite) shaped() bool {
	return o.record != nil && o.table != nil && !o.Dropped && (o.Form == "" || o.Form == formOf(o.table))
}

// opposites asks the source about tables. It returns nil if no stream from the target writes there.
func (s *Synchronizer) opposites(ctx context.Context, names ...event.TableName) (found map[event.TableName]opposite, _ error) {
	err := s.visitSource(ctx, func(source sourceSession) error {
		records, err := s.oppositeRecords(ctx, source)
		if err != nil || records == nil {
			return err
		}
		written := slices.DeleteFunc(slices.Clone(names), func(name event.TableName) bool { return records[name] == nil })
		described, err := source.Describe(ctx, written)
		found = map[event.TableName]opposite{}
		for _, name := range written {
			o := opposite{record: records[name]}
			if described[name] != nil {
				o.table = described[name].Table
			}
			found[name] = o
		}
		return err
	})
	if err != nil && (s.noRows || s.compass.feeds()) {
		return nil, fmt.Errorf("asking the source which of its tables the target feeds: %w", err)
	}
	return found, nil // nothing speaks of a loop, and the queue drains without the source
}

// oppositeRecords returns those of streams from the target, by the tables' names on the source.
func (s *Synchronizer) oppositeRecords(ctx context.Context, source sourceSession) (records map[event.TableName]*record, _ error) {
	theirs := ledger{db: source.db}
	exists, err := theirs.exists(ctx, source)
	if err != nil || !exists {
		return nil, err
	}
	err = dialect.EachRow(ctx, source, func(rows *sql.Rows) error {
		var stream string
		var originsText, recordText []byte
		var o origins
		var r record
		if err := rows.Scan(&stream, &originsText, &recordText); err != nil {
			return err
		}
		if json.Unmarshal(originsText, &o) != nil || !s.compass.cameFromTarget(stream, o) {
			return nil
		}
		if records == nil {
			records = map[event.TableName]*record{}
		}
		if json.Unmarshal(recordText, &r) == nil && r.Definition != nil {
			if place := source.db.Place(r.Definition.TableName); records[place] == nil || r.Form == "" {
				records[place] = &r
			}
		}
		return nil
	}, fmt.Sprintf("SELECT stream, origins, record FROM %s c LEFT JOIN %s r ON r.owner = c.owner", theirs.checkpoints(), theirs.records()))
	if err = classify(source.db, err); failed(err, target.Refused) {
		return nil, nil // they are another user's
	}
	return records, err
}

// cameFromTarget reports whether the target is the source of a stream, or lies upstream of that.
func (c *compass) cameFromTarget(stream string, theirs origins) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(append(theirs.Upstream, event.Hop{Stream: event.HopName(stream), Source: theirs.Source}), c.leftTarget)
}

// feeds reports whether the target is known to be a source.
func (c *compass) feeds() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.Outgoing) > 0
}

// absorbEcho takes a schema change into the table's record alone, if it began on the target.
func (s *Synchronizer) absorbEcho(ctx context.Context, t *table, e *event.Event) (absorbed bool, _ error) {
	name, a := e.Table.TableName, e.Alteration()
	opposites, err := s.opposites(ctx, name)
	if err != nil || opposites == nil {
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

func (s *Synchronizer) thenResume(ctx context.Context, work func(target.Session) error) error {
	if err := s.fencedTransact(ctx, work); err != nil {
		return err
	}
	return listener.ErrResume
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
			return s.fencedTransact(ctx, func(session target.Session) error { return s.ledger.save(ctx, session, t.record) })
		}
	}
	return fmt.Errorf("%w. If the target's table was altered, this ends once the stream from there has followed", misfit)
}

// replicas returns those of the tables that a stream from the target has made on the source while
// this one was running. The target has the originals, which a copy would set back.
func (s *Synchronizer) replicas(ctx context.Context, names []event.TableName) ([]event.TableName, error) {
	names = slices.DeleteFunc(slices.Clone(names), func(name event.TableName) bool { return s.tables[name] != nil })
	if len(names) == 0 || s.stream.stored == 0 && len(s.tables) == 0 {
		return nil, nil
	}
	opposites, err := s.opposites(ctx, names...)
	return slices.DeleteFunc(names, func(name event.TableName) bool {
		o := opposites[name]
		return o.record == nil || !o.Created || o.Dropped
	}), err
}

// attachReplicas takes the replicas among a copy's tables as copied, and then ends that copy.
func (s *Synchronizer) attachReplicas(ctx context.Context, c listener.Copy) error {
	var all []event.TableName
	for _, definition := range c.Tables {
		all = append(all, definition.TableName)
	}
	names, err := s.replicas(ctx, all)
	if err != nil {
		return err
	} else if len(names) == 0 && c.NoRows {
		return s.refuseHeadStart(ctx, all)
	} else if len(names) == 0 {
		return nil
	}
	found, err := s.describe(ctx, names)
	if err != nil {
		return err
	}
	return s.thenResume(ctx, func(session target.Session) error {
		for _, definition := range c.Tables {
			name := definition.TableName
			if !slices.Contains(names, name) {
				continue
			}
			if found[name] == nil {
				return fmt.Errorf("table %s is gone from the target, from which the source has it: this ends once the stream from there has followed", name)
			}
			r := record{Definition: definition, Snapshot: c.Snapshot, Proof: c.Proof, Phase: ready, View: c.Views[name], NoRows: c.NoRows}
			r.authorship = echoedNow()
			if err := s.ledger.save(ctx, session, r); err != nil {
				return err
			}
		}
		return nil
	})
}

// refuseHeadStart fails if a table that is new to both sides of a loop would be attached without the
// rows that it has. Some may be from before its capture, and the two sides are meant to be equal.
func (s *Synchronizer) refuseHeadStart(ctx context.Context, names []event.TableName) error {
	if s.stream.stored == 0 && !slices.ContainsFunc(s.tableNames(), func(name event.TableName) bool { return s.tables[name].Served }) {
		return nil // these are the listener's first tables
	}
	if opposites, err := s.opposites(ctx); err != nil || opposites == nil {
		return err
	}
	found, err := s.describe(ctx, names)
	if err != nil {
		return err
	}
	return s.visitSource(ctx, func(source sourceSession) error {
		for _, name := range names {
			if found[name] != nil {
				continue
			}
			if filled, err := hasRows(ctx, source, source.db.Table(name)); err != nil {
				return fmt.Errorf("reading table %s on the source: %w", name, err)
			} else if filled {
				return fmt.Errorf("source table %s is new, and may have rows from before its capture, which the target would lack since the listener takes no copies: "+
					"to copy it, run sqlsync listener resync with --tables %[1]s", name)
			}
		}
		return nil
	})
}
