package dbsync

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/schema"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

const causeOfReshape = "has another definition"

// makeWay readies the target for copies, in transactions of its own. It sets aside what is kept of
// dropped tables and columns, and makes the types and labels that reshape will need.
func (s *Synchronizer) makeWay(ctx context.Context, definitions []*event.Table) error {
	for _, definition := range definitions {
		if err := s.setAside(ctx, definition.TableName); err != nil {
			return err
		}
		t := s.tables[definition.TableName]
		if t == nil || !s.needsReshape(t.record, definition) {
			continue
		}
		change := schema.ByName(t.Definition, definition)
		plan, err := s.migration(t.record, change)
		if err != nil {
			return err
		}
		work := &alteration{Synchronizer: s, table: definition.TableName, cause: causeOfReshape}
		if err := work.provide(ctx, plan.Requires(), plan.Labels(t.Definition, definition)); err != nil {
			return err
		}
		if err := work.releaseColumns(ctx, t.Definition, change, true); err != nil {
			return err
		}
		if len(t.Retired) == 0 {
			continue
		}
		there, err := s.describeOne(ctx, definition.TableName)
		if err == nil {
			err = work.run(ctx, plan.ClearRetired(there))
		}
		if err != nil {
			return err
		}
		work.report()
	}
	return nil
}

// lasting returns the target's table without the columns whose types a reshape would not keep,
// should the source come to have their names.
func (r record) lasting(there *target.Description) *target.Description {
	lasting, table := *there, *there.Table
	table.Key, table.Columns = nil, slices.DeleteFunc(slices.Clone(table.Columns), func(c event.Column) bool {
		return r.Definition.ColumnIndex(c.Name) < 0 && (r.Created || slices.Contains(r.Retired, c.Name))
	})
	lasting.Table = &table
	return &lasting
}

func (s *Synchronizer) needsReshape(earlier record, definition *event.Table) bool {
	return !schema.Same(earlier.Definition, definition)
}

// reshape brings a table that has the form of an earlier copy to a new definition, within the session's
// transaction, and may be repeated. A table that holds rows may refuse. With drop set, columns that
// the definition has lost go, whatever the parameter schema says.
func (s *Synchronizer) reshape(ctx context.Context, session target.Session, place event.TableName, earlier record, definition *event.Table, drop bool) error {
	plan, err := s.migration(earlier, schema.ByName(earlier.Definition, definition))
	if err != nil {
		return err
	}
	plan.Drops = plan.Drops || drop
	there, err := s.describeWithin(ctx, session, place)
	if err != nil {
		return err
	}
	filled, err := hasRows(ctx, session, s.db.Table(place))
	if err != nil {
		return classify(s.db, err)
	}
	work := &alteration{Synchronizer: s, table: definition.TableName, cause: causeOfReshape}
	for _, statement := range plan.Reshape(there, !filled) {
		guarded := statement.SQL
		savepoint := statement.Optional && session.Server().Engine == event.Postgres
		if savepoint {
			guarded = "SAVEPOINT sqlsync_optional; " + guarded
		}
		if _, err = s.ledger.exec(ctx, session, guarded); statement.Optional && isRefusal(err) {
			if work.leaveOut(err, statement.SQL); savepoint {
				_, err = s.ledger.exec(ctx, session, "ROLLBACK TO SAVEPOINT sqlsync_optional")
			} else {
				err = nil
			}
		}
		if err != nil {
			// The table has its rows again when an operator runs it.
			return unfit{work.refused(err, strings.TrimSuffix(statement.SQL, schema.UsingNull)), isBadData(err)}
		}
	}
	return nil
}

// unfit is a failed reshape. Only if its rows are to blame does emptying the table help.
type unfit struct {
	error
	rows bool
}

func (u unfit) Unwrap() error { return u.error }

func rowsDoNotFit(err error) bool {
	u, found := errors.AsType[unfit](err)
	return found && u.rows
}

// describeWithin describes a table inside a transaction, where a PostgreSQL session would end that.
func (s *Synchronizer) describeWithin(ctx context.Context, session target.Session, place event.TableName) (*target.Description, error) {
	found := map[event.TableName]*target.Description{}
	var err error
	if session.Server().Engine != event.Postgres {
		found, err = session.Describe(ctx, []event.TableName{place})
	} else if _, err = session.ExecContext(ctx, "SAVEPOINT sqlsync_describe"); err == nil {
		var tables []*event.Table
		if tables, err = postgres.Describe(ctx, session, []event.TableName{place}); err == nil {
			_, err = session.ExecContext(ctx, "ROLLBACK TO SAVEPOINT sqlsync_describe") // which undoes its settings
		}
		for _, table := range tables {
			found[place] = &target.Description{Table: table, Referenced: true}
		}
	}
	if err == nil && found[place] == nil {
		return nil, fmt.Errorf("table %s is gone from the target", place)
	}
	return found[place], classify(s.db, err)
}
