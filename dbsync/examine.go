package dbsync

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/inspect"
	"github.com/sqlsync-io/sqlsync/internal/finding"
	"github.com/sqlsync-io/sqlsync/listener"
)

var _ listener.Examiner = (*Synchronizer)(nil)

// Address names the target, with no secret in it.
func (s *Synchronizer) Address() string { return s.db.Address() }

// Examine implements listener.Examiner.
func (s *Synchronizer) Examine(ctx context.Context, tables []*event.Table) error {
	names := make([]event.TableName, len(tables))
	for i, t := range tables {
		names[i] = t.TableName
	}
	use := inspect.Use{Replicated: s.places(names), Own: s.places([]event.TableName{checkpointsTable, recordsTable})}
	if len(tables) == 0 { // whichever they are, they may have to be created
		use.Replicated = s.places([]event.TableName{{Name: event.OwnPrefix + "absent"}})
	}
	// As the listener's own session, this one would be taken for a rival of the node that runs it.
	config := target.Config{URL: s.settings.Target, Password: s.settings.Password, Owner: digest(rand.Text())[:16]}
	path, isFile := strings.CutPrefix(s.db.Address(), "sqlite:")
	if isFile {
		config.URL = s.db.Address()
	}
	reached, found := inspect.Database{URL: config.URL, Password: config.Password}.Examine(ctx, use)
	if !reached {
		return found
	}
	if _, err := os.Stat(path); isFile && errors.Is(err, fs.ErrNotExist) {
		// Connecting would create the file, so an empty one stands in for it.
		dir, err := os.MkdirTemp("", "sqlsync-check-")
		if err != nil {
			return errors.Join(found, err)
		}
		defer func() { _ = os.RemoveAll(dir) }() // it holds nothing
		config.URL = "sqlite:" + filepath.Join(dir, "empty.db")
	}
	var err error
	if s.sessions.db, err = open(config); err == nil {
		err = s.sessions.connect(ctx)
	}
	if err != nil {
		return errors.Join(found, err)
	}
	defer s.sessions.close()
	problems, err := s.examineTables(ctx, tables, names)
	if failed(err, target.Refused) && finding.HasProblem(found) {
		err = nil // it follows from a missing privilege
	}
	return errors.Join(found, problems, err)
}

// examineTables returns what it has found, and what kept it from finding more.
func (s *Synchronizer) examineTables(ctx context.Context, tables []*event.Table, names []event.TableName) (problems, _ error) {
	var found []error
	unread := s.recallTables(ctx)
	described, err := s.describe(ctx, names)
	if failed(err, target.Refused) { // one table that is refused hides the others
		described, err = map[event.TableName]*target.Description{}, nil
		tables = slices.DeleteFunc(slices.Clone(tables), func(t *event.Table) bool {
			one, refusal := s.describe(ctx, []event.TableName{t.TableName})
			if maps.Copy(described, one); errors.As(refusal, new(finding.SQL)) {
				found = append(found, refusal)
			} else if refusal != nil {
				err = refusal
			}
			return refusal != nil
		})
	}
	if err != nil {
		return errors.Join(found...), err
	}
	fit := fitting{Synchronizer: s, designer: s.designer(names)}
	names = nil
	for _, t := range tables {
		names = append(names, t.TableName)
		fit.review(t, described[t.TableName])
	}
	found = append(found, fit.findings()...)
	if len(tables) > 0 && unread == nil {
		_, occupied, err := s.survey(ctx, names, names)
		if errors.As(err, new(*serverError)) {
			unread = err
		} else if found = append(found, err); !s.noRows {
			found = append(found, s.refuseOccupied(names, occupied))
		}
	}
	found = append(found, s.examineBehaviour(ctx, tables, described))
	return errors.Join(found...), unread
}

// recallTables notes which tables are this listener's already.
func (s *Synchronizer) recallTables(ctx context.Context) error {
	s.tables = map[event.TableName]*table{}
	if exists, err := s.ledger.exists(ctx, s.sessions.main); err != nil || !exists {
		return err
	}
	if _, err := s.ledger.read(ctx, s.sessions.main); err != nil {
		return err
	}
	records, err := s.ledger.readRecords(ctx, s.sessions.main)
	for _, r := range records {
		s.tables[r.Definition.TableName] = &table{record: r}
	}
	return err
}

// examineBehaviour looks at what the target does by itself when rows are written.
func (s *Synchronizer) examineBehaviour(ctx context.Context, tables []*event.Table, described map[event.TableName]*target.Description) error {
	s.tables = map[event.TableName]*table{}
	var found []error
	slowed := false
	for _, definition := range tables {
		t, description := &table{record: record{Definition: definition}}, described[definition.TableName]
		if s.tables[definition.TableName] = t; description != nil {
			_ = s.bind(t, description) // the review of its columns tells
			slowed = slowed || description.Reacts
			for _, counter := range description.Counters {
				if counter.Grant != "" {
					found = append(found, fmt.Errorf("the user may not move the counter of table %q, column %q: run %w",
						description.TableName, counter.Column, finding.SQL(strings.TrimSuffix(counter.Grant, ";")+";")))
				}
			}
		}
	}
	var slow error
	if slowed && s.sessions.main.Server().ChecksStayOn {
		var user string
		var grantable bool
		_ = s.sessions.main.QueryRowContext(ctx, "SELECT current_user, current_setting('server_version_num')::int >= 150000").Scan(&user, &grantable)
		slow = errors.New("the user may not switch off the target's triggers and foreign-key checks, so tables that have them are written in source order, which is slower")
		if grantable {
			slow = fmt.Errorf("%w: run %w", slow, finding.SQLf("GRANT SET ON PARAMETER session_replication_role TO %s;", s.db.Name(user)))
		}
	}
	return errors.Join(append(found, s.refuseMeddlers(), finding.Warn(slow))...)
}
