package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

// settleTries is how often a survey is made anew because the catalog changed under it.
const settleTries = 10

// lockWaits is how long each attempt to record waits for a lock. It holds others meanwhile, so at
// first it gives way long before the server would end a migration for a deadlock.
var lockWaits = []string{"250ms", "250ms", "250ms", "2s"}

var errOutdated = errors.New("the source's tables changed each time that they were looked at")

// isBusy reports whether an inspection failed only for what the application was doing just then.
func isBusy(err error) bool {
	return pg.Code(err) == lockNotAvailable || pg.Code(err) == deadlockDetected || errors.Is(err, errOutdated)
}

// settle reconciles a survey, or a new one if it is nil. What a migration overtakes is done again.
func (s *session) settle(ctx context.Context, conn *pg.Conn, found *survey) (err error) {
	for range settleTries {
		if found == nil {
			found, err = s.surveyAlone(ctx, conn)
		}
		if err == nil && found.publication == nil {
			return s.lostPublication()
		} else if err == nil {
			err = s.reconcile(ctx, conn, found)
		}
		if pg.Code(err) == lockNotAvailable {
			return fmt.Errorf("a new or changed table on the source stayed locked; end the transaction or maintenance that holds it: %w", err)
		}
		if found == nil || pg.Code(err) == "" && !errors.Is(err, errOutdated) {
			return err
		}
		var digest string
		if _, lost := conn.ExecContext(ctx, "ROLLBACK"); lost != nil || conn.QueryRowContext(ctx, digestQuery).Scan(&digest) != nil ||
			digest == found.digest && !errors.Is(err, errOutdated) {
			return err
		}
		found = nil
	}
	return errOutdated
}

// reconcile acts on a survey. The sink hears of a break before the ledger forgets it, and of a
// new table after it is published, so a crash at any point only repeats a step.
func (s *session) reconcile(ctx context.Context, conn *pg.Conn, found *survey) error {
	s.digest = ""
	if err := s.setFullIdentities(ctx, conn, found); err != nil {
		return err
	}
	changes, broken := found.compare(s.tables)
	if len(broken) > 0 {
		if err := s.announce(ctx, conn, found.publication.ledger, broken); err != nil {
			return err
		}
	}
	next, err := s.record(ctx, conn, found, changes, lockWaits[0])
	for i := 1; pg.Code(err) == lockNotAvailable && i < len(lockWaits); i++ {
		if err = awaitTables(ctx, conn, planListing(found)); err != nil {
			return err
		}
		next, err = s.record(ctx, conn, found, changes, lockWaits[i])
	}
	if err != nil {
		return err
	}
	s.ledger.Store(next)
	s.seen.Store(found.seen)
	if err := s.announce(ctx, conn, next, nil); err != nil {
		return err
	}
	s.digest, s.unfit, s.unfilterable = found.digest, found.unfit, found.unfilterable
	return nil
}

// record changes the publication, and saves the ledger with those of the changes that matter, all
// or nothing.
func (s *session) record(ctx context.Context, conn *pg.Conn, found *survey, changes []*change, lockWait string) (*ledger, error) {
	if _, err := conn.ExecContext(ctx, "BEGIN;"+pg.SetLocal(pg.Setting{Name: "lock_timeout", Value: lockWait})); err != nil {
		return nil, err
	}
	plan := planListing(found)
	if err := s.relist(ctx, conn, plan, found.publication.altered); err != nil {
		return nil, err
	}
	if err := s.noteEntries(ctx, conn, found.tables); err != nil {
		return nil, err
	}
	old := found.publication.ledger
	changes, err := examine(ctx, conn, found, changes, max(old.Horizon, s.seen.Load().horizon()))
	if err != nil {
		return nil, err
	}
	var now event.Position
	if len(changes) > 0 {
		now, err = s.emit(ctx, conn, &message{Revision: old.Revision + 1})
	} else {
		now, err = insertPosition(ctx, conn)
	}
	if err != nil {
		return nil, err
	}
	next, commit := s.nextLedger(found, changes, now), "COMMIT"
	if len(changes) > 0 || next.String() != old.String() {
		next.Horizon = found.seen.horizon()
		commit = next.saveSQL(s.name) + commit
	}
	if _, err := conn.ExecContext(ctx, commit); err != nil {
		return nil, err
	}
	if len(plan.add)+len(plan.drop) > 0 {
		s.log.Info("changed the publication on the source", "publication", s.name, "added", brief(plan.add), "removed", brief(plan.drop))
	}
	return next, nil
}

// awaitTables ends a transaction that met a lock, and waits for the tables one by one, long enough
// for autovacuum to give way.
func awaitTables(ctx context.Context, conn *pg.Conn, plan relisting) error {
	var statements strings.Builder
	for _, name := range slices.Concat(plan.drop, plan.add) {
		fmt.Fprintf(&statements, "BEGIN; LOCK TABLE ONLY %s IN SHARE UPDATE EXCLUSIVE MODE; ROLLBACK;", name)
	}
	_, err := conn.ExecContext(ctx, "ROLLBACK;"+statements.String())
	return err
}

// noteEntries gives the members their rows in the publication. Those were listed by name, which
// may have passed to another table since the survey.
func (s *session) noteEntries(ctx context.Context, conn *pg.Conn, tables []*table) error {
	entries, err := s.readEntries(ctx, conn)
	if err != nil {
		return err
	}
	for _, t := range tables {
		for _, m := range t.Members {
			m.Entry = entries[m.OID]
		}
		if slices.ContainsFunc(t.listed(), func(m *member) bool { return m.Entry == 0 }) {
			return errOutdated
		}
	}
	return nil
}

func insertPosition(ctx context.Context, conn *pg.Conn) (now event.Position, err error) {
	err = conn.QueryRowContext(ctx, "SELECT pg_current_wal_insert_lsn() - '0/0'").Scan(&now)
	return now, err
}

// brief shortens a list of names for the log.
func brief(names []string) string {
	const mostShown = 10
	if len(names) > mostShown {
		return fmt.Sprintf("%v and %d more", names[:mostShown], len(names)-mostShown)
	}
	return fmt.Sprint(names)
}

func (s *session) nextLedger(found *survey, changes []*change, now event.Position) *ledger {
	old := found.publication.ledger
	next := &ledger{Version: ledgerVersion, Tables: found.tables, Revision: old.Revision, Horizon: old.Horizon, GivenUp: old.GivenUp}
	s.listing.Lock()
	passed := s.passed
	s.listing.Unlock()
	for _, r := range old.Revisions {
		if slot := s.slot.Load(); slot == nil || slot.restart <= r.Position || r.Number > passed {
			next.Revisions = append(next.Revisions, r)
		}
	}
	if len(changes) > 0 {
		next.Revision++
		next.Revisions = append(next.Revisions, &revision{Number: next.Revision, Position: now, Seen: found.seen, Changes: changes})
	}
	for _, former := range old.Identities {
		if _, exists := found.names[former.OID]; exists {
			next.Identities = append(next.Identities, former)
		}
	}
	current := byName(found.tables)
	for _, name := range slices.Concat(old.Gone, namesOf(old.Tables)) {
		if current[name] == nil && s.tables.Names(name) {
			next.Gone = append(next.Gone, name)
		}
	}
	earlier, changed := byOID(old.Tables), map[uint32]bool{}
	for _, c := range changes {
		changed[c.Was.oid()] = true
	}
	for _, t := range next.Tables {
		was := earlier[t.oid()]
		if t.Since = now; was != nil && !changed[t.oid()] {
			t.Since = was.Since
		}
		for _, m := range t.Members {
			m.Since = now
			if seen := was.member(m.OID); seen != nil {
				m.Since = seen.Since
			}
		}
	}
	return next
}

const messageVersion = 1

// message is what the stream writes to the log for itself. An empty one is a barrier.
type message struct {
	Version int `json:"version"`
	// Revision is the number up to which revisions are to be reported here.
	Revision int `json:"revision,omitempty"`
	// GivenUp lists the tables that lost changes with the backlog.
	GivenUp []event.TableName `json:"given_up,omitempty"`
}

// emit returns a position past all that is committed, which the stream passes with the
// transaction that holds the message.
func (s *session) emit(ctx context.Context, conn *pg.Conn, m *message) (position event.Position, err error) {
	if m == nil {
		m = &message{}
	}
	m.Version = messageVersion
	content, err := json.Marshal(m)
	if err != nil {
		return 0, err
	}
	err = conn.QueryRowContext(ctx, "SELECT pg_logical_emit_message(true, $1, $2::bytea) - '0/0'", s.name, content).Scan(&position)
	return position, err
}
