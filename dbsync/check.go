package dbsync

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
)

// Check implements listener.Checker.
func (s *Synchronizer) Check(ctx context.Context, tables []event.TableName) error {
	if err := s.sessions.connect(ctx); err != nil {
		return err
	}
	defer s.sessions.close()
	_, occupied, err := s.survey(ctx, tables, tables)
	if err == nil && !s.noRows {
		err = s.refuseOccupied(tables, occupied)
	}
	if err == nil {
		err = s.tryLedger(ctx)
	}
	return s.sessions.explain(ctx, err)
}

// tryLedger refuses a user who cannot make sqlsync's own tables, which only trying tells for sure.
// MySQL and MariaDB cannot roll the attempt back, and keep the empty tables.
func (s *Synchronizer) tryLedger(ctx context.Context) error {
	session := s.sessions.main
	if exists, err := s.ledger.exists(ctx, session); err != nil || exists {
		return err
	}
	if err := session.Begin(ctx); err != nil {
		return classify(s.db, err)
	}
	if err := s.ledger.create(ctx, session); err != nil {
		return s.abandon(ctx, session, err)
	}
	return classify(s.db, session.Rollback(ctx))
}

// survey refuses a target that a copy of the tables would harm. It returns those that are there
// already, and which of them hold rows that this listener did not write.
func (s *Synchronizer) survey(ctx context.Context, tables, attached []event.TableName) (
	found map[event.TableName]*target.Description, occupied map[event.TableName]bool, err error,
) {
	identity, err := s.source.Identity(ctx)
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return nil, nil, err
	}
	if identity == s.sessions.main.Server().Identity {
		return nil, nil, connection.Fatal(fmt.Errorf("the target %s is the source itself: give another database as the target", s.db.Address()))
	}
	if found, err = s.describe(ctx, attached); err != nil {
		return nil, nil, err
	}
	if err := s.refuseCollisions(attached, found); err != nil {
		return nil, nil, err
	}
	occupied = map[event.TableName]bool{}
	for _, name := range tables {
		if found[name] == nil || s.tables[name] != nil {
			continue
		}
		if occupied[name], err = s.holdsRows(ctx, name); err != nil {
			return nil, nil, err
		}
	}
	return found, occupied, nil
}

func (s *Synchronizer) refuseOccupied(tables []event.TableName, occupied map[event.TableName]bool) error {
	var names []string
	for _, name := range tables {
		if occupied[name] {
			names = append(names, s.db.Place(name).String())
		}
	}
	if len(names) > 0 && s.settings.Existing == "" {
		return connection.Fatal(fmt.Errorf("the target is not empty: it holds rows that this stream did not write, in %s. "+
			"Pass --existing replace to delete them, or --existing keep to overwrite by key and leave the others (in a config file, the parameter existing)",
			listSome(names)))
	}
	return nil
}

// listSome joins the first few names, and counts the rest.
func listSome(names []string) string {
	const shown = 5
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s, and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

func (s *Synchronizer) holdsRows(ctx context.Context, source event.TableName) (bool, error) {
	place := s.db.Place(source)
	filled, err := hasRows(ctx, s.sessions.main, s.db.Table(place))
	if err != nil {
		return false, fmt.Errorf("reading table %s on the target: %w", place, classify(s.db, err))
	}
	return filled, nil
}

func hasRows(ctx context.Context, session target.Session, quotedTable string) (bool, error) {
	return yieldsRow(ctx, session, "SELECT 1 FROM "+quotedTable+" LIMIT 1")
}

// yieldsRow runs a query for one integer.
func yieldsRow(ctx context.Context, session target.Session, query string) (bool, error) {
	err := session.QueryRowContext(ctx, query).Scan(new(int))
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return err == nil, err
}

// refuseCollisions finds source tables that would share a table on the target.
func (s *Synchronizer) refuseCollisions(attached []event.TableName, found map[event.TableName]*target.Description) error {
	taken := map[event.TableName]event.TableName{}
	for _, name := range attached {
		place := s.db.Place(name)
		if found[name] != nil {
			place = found[name].TableName // a server may ignore case
		}
		if s.sessions.main.Server().Engine == event.SQLite {
			place.Name = strings.Map(lowerASCII, place.Name)
		}
		if other, clash := taken[place]; clash {
			return connection.Fatal(fmt.Errorf("the source's tables %s and %s would both be %s on the target: attach only one of them, or give each its own target", other, name, place))
		}
		taken[place] = name
	}
	return nil
}

func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}
