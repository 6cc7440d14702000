package dbsync

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/schema"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/finding"
	"github.com/sqlsync-io/sqlsync/listener"
)

// finishMigrations goes on with the changes that a hold or a crash has interrupted.
func (s *Synchronizer) finishMigrations(ctx context.Context) error {
	if !s.stream.migrating {
		return nil
	}
	for _, name := range s.tableNames() {
		if t := s.tables[name]; t != nil && t.Pending != nil && t.Phase != loading {
			if err := s.migrate(ctx, t); err != nil {
				return err
			}
		}
	}
	return nil
}

// migrate carries out a table's pending change. The record names each stage before its statements
// run, and the target's table tells which of them have.
func (s *Synchronizer) migrate(ctx context.Context, t *table) error {
	m, name := t.Pending, t.Definition.TableName
	plan, err := s.migration(t.record, m.Alteration)
	if err != nil {
		return fmt.Errorf("source table %s %s, and the target cannot follow: %w", name, m.Why, err)
	}
	if plan.Taken, err = s.takenNames(ctx, name); err != nil {
		return err
	}
	work := &alteration{Synchronizer: s, table: name, cause: m.Why, holds: s.settings.Schema == holdSchema}
	save := func() error {
		return s.fencedTransact(ctx, func(session target.Session) error { return s.ledger.save(ctx, session, t.record) })
	}
	if err := work.provide(ctx, plan.Requires(), plan.Labels(t.Definition, m.Definition)); err != nil {
		return err
	}
	if m.Stage == schema.Loosening {
		// PostgreSQL widens either end of a foreign key by itself.
		if err := work.releaseColumns(ctx, t.Definition, m.Alteration, plan.Engine != event.Postgres); err != nil {
			return err
		}
	}
	var there *target.Description
	for ; m.Stage < schema.Migrated; m.Stage++ {
		if there == nil {
			if there, err = s.describeOne(ctx, name); err != nil {
				return err
			}
		}
		if statements := plan.Statements(m.Stage, there); len(statements) > 0 {
			if err := save(); err != nil {
				return err
			}
			if there, err = nil, work.run(ctx, statements); err != nil {
				return err
			}
		}
	}
	if err := work.move(ctx, t, save); err != nil {
		return err
	}
	children := s.children(name)
	if err := s.conclude(ctx, t.record, children); err != nil {
		return err
	}
	work.report()
	for _, note := range plan.NewNotes() {
		s.notCarriedOver(t, note)
	}
	if m.Recopy {
		s.logCopy(name, m.Why)
	}
	if m.Recopy || m.Definition.TableName != name {
		return listener.ErrResume
	}
	return s.reloadTables(ctx, append(s.withParents(name), children...)...)
}

func (s *Synchronizer) saveRecord(ctx context.Context, t *table) error {
	return s.fencedTransact(ctx, func(session target.Session) error { return s.ledger.save(ctx, session, t.record) })
}

func (s *Synchronizer) describeOne(ctx context.Context, name event.TableName) (*target.Description, error) {
	found, err := s.describe(ctx, []event.TableName{name})
	if err == nil && found[name] == nil {
		err = fmt.Errorf("table %s is gone from the target", name)
	}
	return found[name], err
}

// conclude records that a table's pending change is made, and what it means to the table's children.
func (s *Synchronizer) conclude(ctx context.Context, r record, children []event.TableName) error {
	name, change := r.Definition.TableName, r.Pending.Alteration
	r = r.after(s.settings.Schema != mirrorSchema)
	return s.fencedTransact(ctx, func(session target.Session) error {
		if err := s.amendChildren(ctx, session, children, name, change); err != nil {
			return err
		}
		if err := s.ledger.forget(ctx, session, name); err != nil {
			return err
		}
		if err := s.ledger.save(ctx, session, r); err != nil {
			return err
		}
		return s.adoptBirths(ctx, session, r.Definition.TableName)
	})
}

// amendRecords saves those of the tables' records that edit has changed.
func (s *Synchronizer) amendRecords(ctx context.Context, session target.Session, names []event.TableName, edit func(*record) (changed bool, err error)) error {
	if len(names) == 0 {
		return nil
	}
	records, err := s.ledger.readRecords(ctx, session, names...)
	for i := 0; i < len(records) && err == nil; i++ {
		var changed bool
		if changed, err = edit(&records[i]); changed && err == nil {
			err = s.ledger.save(ctx, session, records[i])
		}
	}
	return err
}

func (s *Synchronizer) amendChildren(ctx context.Context, session target.Session, children []event.TableName, parent event.TableName, change event.Alteration) error {
	return s.amendRecords(ctx, session, children, func(r *record) (bool, error) {
		r.Definition.ForeignKeys, r.Owed = schema.Refer(r.Definition.ForeignKeys, parent, change), true
		return true, nil
	})
}

// adoptBirths notes the birth that altering a table has given it, which would pass for that of a table made anew.
func (s *Synchronizer) adoptBirths(ctx context.Context, session target.Session, altered event.TableName) error {
	names := []event.TableName{altered}
	return s.amendRecords(ctx, session, names, func(r *record) (bool, error) {
		stamps, err := s.stamps(ctx, session, names)
		if err != nil || stamps[0].Birth == r.Birth {
			return false, err
		}
		r.Birth = stamps[0].Birth
		return true, nil
	})
}

// alteration runs the statements for one change to a table.
type alteration struct {
	*Synchronizer
	table event.TableName
	cause string
	// holds leaves all statements to the operator.
	holds bool
	done  []string
}

// provide makes the types and labels that a table needs.
func (a *alteration) provide(ctx context.Context, objects []event.Object, labels []schema.Statement) error {
	var statements []schema.Statement
	for _, object := range objects {
		statements = append(statements, schema.Statement{SQL: object.Create, If: "SELECT 1 WHERE NOT (" + object.Exists + ")"})
	}
	return a.run(ctx, append(statements, labels...))
}

func (a *alteration) run(ctx context.Context, statements []schema.Statement) error {
	var awaited, skipped []string
	for _, statement := range statements {
		if statement.If != "" {
			if err := a.sessions.main.QueryRowContext(ctx, statement.If).Scan(new(int)); errors.Is(err, sql.ErrNoRows) {
				continue
			} else if err != nil {
				return a.refused(classify(a.db, err), statement.SQL)
			}
		}
		switch {
		case statement.Obstacle != "":
			return a.await(statement.Obstacle, append(awaited, statement.SQL)...)
		case a.holds && statement.Optional:
			skipped = append(skipped, statement.SQL)
		case a.holds:
			awaited = append(awaited, statement.SQL)
		default:
			if err := a.exec(ctx, statement); err != nil {
				return err
			}
		}
	}
	if awaited != nil {
		return a.await("schema is hold", awaited...)
	}
	for _, statement := range skipped {
		a.leaveOut(errors.New("schema is hold"), statement)
	}
	return nil
}

func (a *alteration) runSQL(ctx context.Context, statement string) error {
	return a.run(ctx, []schema.Statement{{SQL: statement}})
}

func (a *alteration) exec(ctx context.Context, statement schema.Statement) error {
	switch err := a.alter(ctx, statement.SQL); {
	case err == nil:
		a.done = append(a.done, statement.SQL)
	case statement.Optional && isRefusal(err):
		a.leaveOut(err, statement.SQL)
	default:
		return a.refused(err, statement.SQL)
	}
	return nil
}

// isRefusal reports whether the target answered a statement with an error.
func isRefusal(err error) bool { return isBadData(err) || failed(err, target.Refused) }

func (a *alteration) leaveOut(cause error, statement string) {
	a.log.Warn("not carried over", "table", a.table.String(), "what", fmt.Sprintf("%v; to have it, run: %s", cause, statement))
}

// refused does not wrap the target's error, which is not one of a transaction's rows.
func (a *alteration) refused(err error, statement string) error {
	if !isRefusal(err) {
		return err
	}
	return a.await("the target refuses to follow: "+err.Error(), statement)
}

func (a *alteration) await(obstacle string, statements ...string) error {
	return fmt.Errorf("source table %s %s, and %s. The listener goes on once this has been run on the target: %w",
		a.table, a.cause, obstacle, script(statements))
}

func script(statements []string) finding.SQL {
	return finding.SQL(strings.Join(statements, "; ") + ";")
}

func (a *alteration) report() {
	if len(a.done) > 0 {
		a.log.Info("followed a schema change", "table", a.table.String(), "change", a.cause, "statements", strings.Join(a.done, "; "))
	}
}

// tighten gives tables the constraints and indexes that came with their changes, once the rows
// of those transactions are in. A table does without what the target refuses. A stage leaves
// them to the listener that adopts its tables.
func (s *Synchronizer) tighten(ctx context.Context) error {
	if !s.stream.owes || s.sessions.ofStage || s.stream.open != 0 || s.stream.altered > s.stream.stored {
		return nil
	}
	for _, t := range s.tables {
		if t.Phase != loading && t.Snapshot > s.stream.stored { // foreign keys hold only where all tables agree
			return nil
		}
	}
	owed := slices.DeleteFunc(s.liveTables(), func(name event.TableName) bool { return !s.tables[name].Owed || s.tables[name].Phase == loading })
	if err := s.reviewNow(ctx, owed...); err != nil {
		return err
	}
	for _, name := range owed {
		if err := s.tightenTable(ctx, s.tables[name]); err != nil {
			return err
		}
	}
	return s.reloadTables(ctx, s.withParents(owed...)...)
}

func (s *Synchronizer) tightenTable(ctx context.Context, t *table) error {
	name := t.Definition.TableName
	work := &alteration{Synchronizer: s, table: name, cause: "has other indexes or constraints", holds: s.settings.Schema == holdSchema}
	if t.Created {
		var statements []schema.Statement
		var err error
		// A foreign key to a table that awaits its copy is left to Settle. SQLite's needs no parent yet.
		designer := s.designer(nil)
		designer.Attached = func(parent event.TableName) bool {
			there := s.tables[parent]
			return there != nil && there.Phase != loading || designer.Engine == event.SQLite && s.expects(parent)
		}
		if designer.Taken, err = s.takenNames(ctx, name); err == nil {
			statements, err = designer.Tighten(t.Definition, t.plan.Description)
		}
		if err == nil {
			err = work.run(ctx, statements)
		}
		if err != nil {
			return err
		}
	}
	work.report()
	return s.fencedTransact(ctx, func(session target.Session) error {
		t.Owed = false
		if err := s.ledger.save(ctx, session, t.record); err != nil {
			return err
		}
		return s.adoptBirths(ctx, session, name)
	})
}
