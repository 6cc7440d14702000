package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

// The watcher rests restFactor times as long as it worked, so that a large catalog costs no more.
const (
	shortestRest = 2 * time.Second
	longestRest  = 30 * time.Second
	restFactor   = 300
)

// digestQuery gives another result whenever a row that a survey reads has been written.
const digestQuery = `
SELECT count(*) || ' ' || coalesce(sum(hashtext(xmin::text)), 0) FROM (
	SELECT xmin FROM pg_class WHERE oid >= 16384 AND relpersistence <> 't'
	UNION ALL SELECT a.xmin FROM pg_attribute a JOIN pg_class c ON c.oid = attrelid
		WHERE attrelid >= 16384 AND attnum > 0 AND relkind IN ('r', 'p') AND relpersistence <> 't'
	UNION ALL SELECT xmin FROM pg_index
	UNION ALL SELECT xmin FROM pg_inherits
	UNION ALL SELECT xmin FROM pg_enum
	UNION ALL SELECT xmin FROM pg_namespace
	UNION ALL SELECT xmin FROM pg_publication
	UNION ALL SELECT xmin FROM pg_publication_rel
) written`

// watch looks at the slot and the catalog every few seconds. It ends only with ctx, on a gap, or
// when the server shuts down or is no longer the primary.
func (s *session) watch(ctx context.Context) error {
	var took, tookBefore time.Duration // one slow turn means little
	stalled := false
	for failing := false; ; {
		if err := connection.Sleep(ctx, min(max(min(took, tookBefore)*restFactor, shortestRest), longestRest)); err != nil {
			return err
		}
		err := s.use(ctx, func(conn *pg.Conn) error {
			earlier := s.slot.Load()
			slot, err := s.readSlot(ctx, conn)
			if err != nil {
				return err
			}
			if slot.readOnly && s.server.FollowsPrimary {
				return fmt.Errorf("%w: %w", errMoved, dialect.ErrNotPrimary)
			}
			wasStalled := stalled
			if stalled = slot.stalledSince(earlier); stalled && !wasStalled {
				s.log.Warn(standbysStalled)
			}
			began := time.Now()
			err = s.inspect(ctx, conn)
			took, tookBefore = time.Since(began), took
			for name, cause := range s.unfit {
				s.warnings.say(fmt.Sprintf("table %q is not being captured: it %v", name, cause))
			}
			for name, cause := range s.unfilterable {
				s.warnings.say(fmt.Sprintf("table %q %v", name, cause))
			}
			return err
		})
		if connection.IsFatal(err) || errors.Is(err, errMoved) || pg.Code(err) == shuttingDown {
			return err
		}
		if err != nil && !failing && ctx.Err() == nil {
			s.log.Warn("the source cannot be checked for new and changed tables; retrying", "error", err)
		}
		failing = err != nil
	}
}

// inspect brings the publication, the ledger and the sink up to date with the catalog.
func (s *session) inspect(ctx context.Context, conn *pg.Conn) error {
	var digest string
	if err := conn.QueryRowContext(ctx, digestQuery).Scan(&digest); err != nil || digest == s.digest && len(s.unfit)+len(s.unfilterable) == 0 {
		return err
	}
	for tries := 1; ; tries++ {
		found, err := s.surveyAlone(ctx, conn)
		if err != nil {
			return err
		}
		if found.publication == nil {
			return s.lostPublication()
		}
		// A table may vanish between the survey and what is done about it.
		if err = s.reconcile(ctx, conn, found); pg.Code(err) != undefinedTable || tries == 3 {
			return err
		}
		if _, err := conn.ExecContext(ctx, "ROLLBACK"); err != nil {
			return err
		}
	}
}

// reconcile acts on a survey. The sink hears of a break before the ledger forgets it, and of a
// new table after it is published, so a crash at any point only repeats a step.
func (s *session) reconcile(ctx context.Context, conn *pg.Conn, found *survey) error {
	s.digest = ""
	if err := s.setFullIdentities(ctx, conn, found); err != nil {
		return err
	}
	old, current := found.publication.ledger, byName(found.tables)
	var changes []change
	var unbroken []*table
	for _, was := range old.Tables {
		if !s.tables.Matches(was.TableName) {
			continue
		}
		if cause := found.interruption(was, current[was.TableName]); cause != "" {
			changes = append(changes, change{was.TableName, cause})
		} else {
			unbroken = append(unbroken, was)
		}
	}
	if len(unbroken) < len(old.Tables) {
		if err := s.announce(ctx, conn, unbroken); err != nil {
			return err
		}
	}
	next, err := s.record(ctx, conn, found, unbroken, changes)
	if pg.Code(err) == lockNotAvailable {
		return fmt.Errorf("a new or changed table on the source stayed locked; end the transaction or maintenance that holds it: %w", err)
	} else if err != nil {
		return err
	}
	known := s.ledger.Load()
	if known == nil || len(unbroken) < len(old.Tables) || !slices.Equal(namesOf(known.Tables), namesOf(next.Tables)) {
		if err := s.announce(ctx, conn, next.Tables); err != nil {
			return err
		}
	}
	if known == nil || known.String() != next.String() {
		s.ledger.Store(next)
	}
	s.digest, s.unfit, s.unfilterable = found.digest, found.unfit, found.unfilterable
	return nil
}

// announce tells the sink which tables are captured, unless the stream has not begun.
func (s *session) announce(ctx context.Context, conn *pg.Conn, tables []*table) error {
	if s.slot.Load() == nil {
		return nil
	}
	slot, err := s.readSlot(ctx, conn)
	if err != nil {
		return err
	}
	return s.sink.Capturing(namesOf(tables), slot.head)
}

// record changes the publication, reports the changes and saves the ledger, all or nothing.
func (s *session) record(ctx context.Context, conn *pg.Conn, found *survey, unbroken []*table, changes []change) (*ledger, error) {
	if _, err := conn.ExecContext(ctx, "BEGIN"); err != nil {
		return nil, err
	}
	plan := planListing(found)
	if err := s.relist(ctx, conn, plan, found.publication.altered); err != nil {
		return nil, err
	}
	entries, err := s.readEntries(ctx, conn)
	if err != nil {
		return nil, err
	}
	for _, t := range found.tables {
		for _, m := range t.Members {
			m.Entry = entries[m.OID]
		}
	}
	current := byName(found.tables)
	for _, was := range unbroken {
		cause, err := alteration(ctx, conn, was, current[was.TableName])
		if err != nil {
			return nil, err
		}
		if cause != "" {
			changes = append(changes, change{was.TableName, cause})
		}
	}
	var now event.Position
	if len(changes) > 0 {
		now, err = s.emit(ctx, conn, changes)
	} else {
		now, err = insertPosition(ctx, conn)
	}
	if err != nil {
		return nil, err
	}
	next, commit := s.nextLedger(found, changes, now), "COMMIT"
	if next.String() != found.publication.ledger.String() {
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

func (s *session) nextLedger(found *survey, changes []change, now event.Position) *ledger {
	old := found.publication.ledger
	next := &ledger{Version: ledgerVersion, Tables: found.tables, GivenUp: old.GivenUp}
	for _, retired := range old.Retired {
		if slot := s.slot.Load(); slot == nil || slot.restart <= retired.Until {
			next.Retired = append(next.Retired, retired)
		}
	}
	for _, former := range old.Identities {
		if _, exists := found.names[former.OID]; exists {
			next.Identities = append(next.Identities, former)
		}
	}
	unchanged, current := byName(old.Tables), byName(found.tables)
	for _, c := range changes {
		next.Retired = append(next.Retired, retiredTable{unchanged[c.Table], now})
		delete(unchanged, c.Table)
	}
	for _, name := range slices.Concat(old.Gone, namesOf(old.Tables)) {
		if current[name] == nil && s.tables.Names(name) {
			next.Gone = append(next.Gone, name)
		}
	}
	for _, t := range next.Tables {
		was := unchanged[t.TableName]
		if was == nil {
			was = &table{Since: now}
		}
		t.Since = was.Since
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

// message is what the stream writes to the log for itself. One without changes is a barrier.
type message struct {
	Version int      `json:"version"`
	Changes []change `json:"changes,omitempty"`
}

// emit returns a position past all that is committed, which the stream passes with the
// transaction that holds the message.
func (s *session) emit(ctx context.Context, conn *pg.Conn, changes []change) (position event.Position, err error) {
	content, err := json.Marshal(message{messageVersion, changes})
	if err != nil {
		return 0, err
	}
	err = conn.QueryRowContext(ctx, "SELECT pg_logical_emit_message(true, $1, $2::bytea) - '0/0'", s.name, content).Scan(&position)
	return position, err
}
