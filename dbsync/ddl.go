package dbsync

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/schema"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

func (s *Synchronizer) designer(attached []event.TableName) schema.Designer {
	server := s.sessions.main.Server()
	return schema.Designer{
		Engine: server.Engine, ChecksStayOn: server.ChecksStayOn, Quoter: s.db, Place: s.db.Place, Overrides: s.settings.Types.Overrides,
		Attached: func(name event.TableName) bool { return slices.Contains(attached, name) },
	}
}

// create makes a missing table, and lists what it lacks.
func (s *Synchronizer) create(ctx context.Context, designer schema.Designer, t *table) error {
	blueprint, err := designer.Design(t.Definition)
	if err != nil {
		return err
	}
	// A type that is there already may be from before the source's got further labels.
	work := &alteration{Synchronizer: s, table: t.Definition.TableName, cause: "is new"}
	if err := work.run(ctx, designer.Labels(&event.Table{}, t.Definition)); err != nil {
		return err
	}
	if err = s.createFrom(ctx, blueprint, t); err != nil && !failed(err, target.Lost) {
		// A default or check may call a function that the target lacks.
		refusal := err
		if blueprint, err = designer.Plain(t.Definition); err == nil {
			err = s.createFrom(ctx, blueprint, t)
		}
		blueprint.Notes = append(blueprint.Notes, "the target refused the table with its defaults and checks: "+refusal.Error())
	}
	if err != nil {
		return fmt.Errorf("creating table %s on the target: %w; mend that, or create the table yourself", s.db.Place(t.Definition.TableName), err)
	}
	for _, note := range blueprint.Notes {
		s.notCarriedOver(t, note)
	}
	return nil
}

func (s *Synchronizer) createFrom(ctx context.Context, blueprint schema.Blueprint, t *table) error {
	return s.fencedTransact(ctx, func(session target.Session) error {
		// The record comes first, because MySQL's DDL commits by itself.
		if err := s.ledger.save(ctx, session, t.record); err != nil {
			return err
		}
		for _, object := range blueprint.Requires {
			if err := s.require(ctx, session, object); err != nil {
				return fmt.Errorf("%s: %w", object.Create, err)
			}
		}
		_, err := session.ExecContext(ctx, blueprint.Create)
		return classify(s.db, err)
	})
}

// require creates an object that a table needs, unless it is there or another listener is quicker.
func (s *Synchronizer) require(ctx context.Context, session target.Session, object event.Object) error {
	var exists bool
	if err := session.QueryRowContext(ctx, object.Exists).Scan(&exists); err != nil || exists {
		return classify(s.db, err)
	}
	if err := s.ledger.awaitTurn(ctx, session); err != nil {
		return err
	}
	err := session.QueryRowContext(ctx, object.Exists).Scan(&exists)
	if err == nil && !exists {
		_, err = session.ExecContext(ctx, object.Create)
	}
	return classify(s.db, err)
}

func (s *Synchronizer) notCarriedOver(t *table, what string) {
	s.log.Warn("not carried over", "table", t.Definition.String(), "what", what)
}

func (s *Synchronizer) alter(ctx context.Context, statement string) error {
	return s.fencedTransact(ctx, func(session target.Session) error {
		_, err := session.ExecContext(ctx, statement)
		return classify(s.db, err)
	})
}

// takenNames returns the names that a table's indexes cannot have. Any goroutine may call it.
func (s *Synchronizer) takenNames(ctx context.Context, name event.TableName) (map[string]bool, error) {
	taken, query := map[string]bool{}, s.designer(nil).OtherNames(s.db.Place(name))
	if query == "" {
		return taken, nil
	}
	return taken, s.sessions.with(ctx, func(session target.Session) error {
		return classify(s.db, dialect.EachRow(ctx, session, func(rows *sql.Rows) error {
			var name string
			err := rows.Scan(&name)
			taken[name] = true
			return err
		}, query))
	})
}

// buildIndexes gives a table that sqlsync created the indexes that it does not have yet.
func (s *Synchronizer) buildIndexes(ctx context.Context, t *table) error {
	if !t.Created {
		return nil
	}
	designer := s.designer(nil)
	blueprint, err := designer.Design(t.Definition)
	if err == nil {
		designer.Taken, err = s.takenNames(ctx, t.Definition.TableName)
	}
	if err != nil {
		return err
	}
	// run reports whether the statement worked. A table can do without most indexes.
	run := func(ctx context.Context, part schema.Part, statement string) (bool, error) {
		err := s.alter(ctx, statement)
		if isBadData(err) && !part.Essential {
			s.notCarriedOver(t, fmt.Sprintf("index %q: %v", part.Name, err))
			return false, nil
		} else if err != nil {
			return false, fmt.Errorf("table %s: building index %q on the target: %w", t.Definition, part.Name, err)
		}
		return true, nil
	}
	toAttach := make([]bool, len(blueprint.Indexes))
	builds, buildCtx := errgroup.WithContext(ctx)
	if s.sessions.main.Server().Engine != event.Postgres {
		builds.SetLimit(1) // elsewhere a build locks out the next
	}
	existing := t.plan.Description.Indexes
	// A table that is copied again has its primary key, under whatever name the source's had then.
	key := t.Definition.ColumnNames(t.Definition.Key)
	keyed := slices.ContainsFunc(existing, func(index event.Index) bool { return index.Primary && slices.Equal(index.Columns, key) })
	for i, part := range blueprint.Indexes {
		if part.Essential && keyed {
			continue
		}
		at := slices.IndexFunc(existing, func(index event.Index) bool { return part.GoesBy(index.Name) })
		part = designer.Avoid(part)
		blueprint.Indexes[i] = part
		if toAttach[i] = at < 0 || !existing[at].Constraint; at < 0 && part.Build != "" {
			builds.Go(func() (err error) {
				toAttach[i], err = run(buildCtx, part, s.withSortMemory(part.Build))
				return err
			})
		}
	}
	if err := builds.Wait(); err != nil {
		return err
	}
	for i, part := range blueprint.Indexes {
		if toAttach[i] && part.Attach != "" {
			if _, err := run(ctx, part, part.Attach); err != nil {
				return err
			}
		}
	}
	return nil
}

// addForeignKeys gives the tables that sqlsync created the foreign keys that they do not have yet.
func (s *Synchronizer) addForeignKeys(ctx context.Context) error {
	names := s.tableNames()
	designer := s.designer(names)
	for _, name := range names {
		t := s.tables[name]
		if !t.Created || t.Phase == loading || len(t.Definition.ForeignKeys) == 0 {
			continue
		}
		blueprint, err := designer.Design(t.Definition)
		if err != nil {
			return err
		}
		for _, part := range blueprint.ForeignKeys {
			if slices.ContainsFunc(t.plan.Description.ForeignKeys, func(k event.ForeignKey) bool { return k.Name == part.Name }) {
				continue
			}
			// The source may hold orphans, or allow a reference that this engine does not.
			if err := s.alter(ctx, part.Build); isBadData(err) || failed(err, target.Refused) {
				s.notCarriedOver(t, fmt.Sprintf("foreign key %q: %v; to add it, run: %s", part.Name, err, part.Build))
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}
