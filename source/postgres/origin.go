package postgres

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
	"github.com/sqlsync-io/sqlsync/internal/finding"
	"github.com/sqlsync-io/sqlsync/source"
)

const originVersion = 1

// origin says whose log a position lies in. It is the state of a checkpoint.
type origin struct {
	Version     int    `json:"version"`
	System      string `json:"system"`
	DatabaseOID uint32 `json:"database_oid"`
	Database    string `json:"database"`
	Timeline    int32  `json:"timeline"`
}

func originOf(from source.Checkpoint) (saved origin, err error) {
	switch err := json.Unmarshal(from.State, &saved); {
	case saved.Version > originVersion:
		return saved, fatalf("this data directory holds a checkpoint of format %d: run the newer sqlsync that wrote it", saved.Version)
	case err != nil || saved.Version != originVersion || saved.System == "":
		return saved, fatalf("this data directory was made for another source, which is not PostgreSQL: use another data directory")
	}
	return saved, nil
}

func (here origin) matches(from source.Checkpoint) error {
	saved, err := originOf(from)
	if err == nil && (saved.System != here.System || saved.DatabaseOID != here.DatabaseOID) {
		return fatalf("this data directory was made for another source: database %q (oid %d) of system %s, not %q (oid %d) of system %s. "+
			"Correct the URL, or use another data directory",
			saved.Database, saved.DatabaseOID, saved.System, here.Database, here.DatabaseOID, here.System)
	}
	return err
}

func sameOrigin(a, b source.Checkpoint) bool {
	first, firstErr := originOf(a)
	second, secondErr := originOf(b)
	return firstErr == nil && secondErr == nil && first == second
}

// Prove implements source.Database. A timeline does not fork.
func (c *Connector) Prove(ctx context.Context, other, captured source.Checkpoint) error {
	if other.Position <= captured.Position && sameOrigin(other, captured) {
		return nil
	}
	err := c.visit(ctx, func(conn *pg.Conn) error {
		here, err := c.checkServer(ctx, conn)
		if err != nil {
			return err
		}
		return here.matches(other)
	})
	if err != nil {
		return err
	}
	sender, err := c.connectSender(ctx)
	if err != nil {
		return err
	}
	defer hangUp(sender)
	if _, err = proveHistory(ctx, sender, other); err == nil {
		_, err = proveHistory(ctx, sender, captured)
	}
	return err
}

// proveHistory returns the server's timeline, if the checkpoint lies on the way that led to it.
func proveHistory(ctx context.Context, sender *pgconn.PgConn, from source.Checkpoint) (int32, error) {
	system, err := pglogrepl.IdentifySystem(ctx, sender)
	if err != nil || from.Position == 0 {
		return system.Timeline, err
	}
	saved, err := originOf(from)
	if err != nil {
		return 0, err
	}
	if saved.Timeline > system.Timeline {
		return 0, fatalf("the saved position %s on timeline %d is not in the history of this server, which is still on timeline %d. "+
			"If it is a former primary, stop it or make it a standby, and start sqlsync again. If it was restored from a backup, "+
			"run sqlsync teardown, then start with a new data directory to copy again", lsn(from.Position), saved.Timeline, system.Timeline)
	}
	var end pglogrepl.LSN
	if saved.Timeline == system.Timeline {
		end = system.XLogPos
	} else {
		history, err := pglogrepl.TimelineHistory(ctx, sender, system.Timeline)
		if err != nil {
			return 0, err
		}
		end = endOfTimeline(string(history.Content), saved.Timeline)
	}
	if from.Position > event.Position(end) {
		return 0, gap("the saved position %s on timeline %d is not in the history of this server, now at %s on timeline %d: "+
			"it was restored from a backup, or promoted while it lagged (from PostgreSQL 17 on, synchronized_standby_slots prevents that)", lsn(from.Position), saved.Timeline, system.XLogPos, system.Timeline)
	}
	return system.Timeline, nil
}

// endOfTimeline returns where a history file says that the timeline was left, or zero.
func endOfTimeline(history string, timeline int32) pglogrepl.LSN {
	for line := range strings.Lines(history) {
		var id int32
		var high, low pglogrepl.LSN
		if _, err := fmt.Sscanf(line, "%d %X/%X", &id, (*uint64)(&high), (*uint64)(&low)); err == nil && id == timeline {
			return high<<32 | low
		}
	}
	return 0
}

const serverQuery = `
SELECT system_identifier::text, d.oid, datname, current_user, pg_is_in_recovery(), current_setting('wal_level'),
	current_setting('max_replication_slots')::int, (SELECT count(*) FROM pg_replication_slots),
	EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $1),
	has_database_privilege(d.oid, 'CREATE') OR EXISTS (SELECT FROM pg_publication WHERE pubname = $1),
	current_setting('max_slot_wal_keep_size') = '-1', strpos(current_setting('synchronous_standby_names'), '*') > 0
FROM pg_control_system(), pg_database d WHERE datname = current_database()`

// checkServer says which server this is, even as it refuses one that cannot serve a stream.
func (c *Connector) checkServer(ctx context.Context, conn *pg.Conn) (origin, error) {
	here, problems, warnings, err := c.reviewServer(ctx, conn)
	if err = cmp.Or(err, connection.Rejected(cmp.Or(problems...))); err == nil {
		for _, warning := range warnings {
			c.warnings.say(warning.Error())
		}
	}
	return here, err
}

var errKeepsAll = fmt.Errorf("the source keeps log for a stopped sqlsync without limit, until its disk is full; to set a limit, run %w",
	finding.SQL("ALTER SYSTEM SET max_slot_wal_keep_size = '50GB'; SELECT pg_reload_conf();"))

func (c *Connector) reviewServer(ctx context.Context, conn *pg.Conn) (_ origin, problems, warnings []error, _ error) {
	var (
		here                                                = origin{Version: originVersion}
		user, walLevel                                      string
		slots, slotsInUse                                   int
		standby, hasSlot, mayPublish, keepsAll, waitsForAny bool
	)
	if err := conn.QueryRowContext(ctx, serverQuery, c.name).Scan(&here.System, &here.DatabaseOID, &here.Database, &user,
		&standby, &walLevel, &slots, &slotsInUse, &hasSlot, &mayPublish, &keepsAll, &waitsForAny); err != nil {
		return origin{}, nil, nil, err
	}
	if standby {
		problems = append(problems, errors.New("the source is a standby, on which no publication can be made: give the primary's address in the URL, or list all hosts"))
	}
	if walLevel != "logical" {
		problems = append(problems, fmt.Errorf("the source has wal_level = %s, which logs too little: restart the server after you run %w",
			walLevel, finding.SQL("ALTER SYSTEM SET wal_level = logical;")))
	}
	if !hasSlot && slots-slotsInUse < 2 {
		problems = append(problems, fmt.Errorf("the source has %d free replication slots, and sqlsync needs one, and a second while it copies: drop an unused one, "+
			"or restart the server after you run %w", slots-slotsInUse, finding.SQLf("ALTER SYSTEM SET max_replication_slots = %d;", slotsInUse+4)))
	}
	if !mayPublish {
		problems = append(problems, fmt.Errorf("user %q may not create a publication on the source: run %w",
			user, finding.SQLf("GRANT CREATE ON DATABASE %s TO %s;", pg.Quoter.Name(here.Database), pg.Quoter.Name(user))))
	}
	if keepsAll && !hasSlot {
		warnings = append(warnings, errKeepsAll)
	}
	if waitsForAny {
		warnings = append(warnings, errors.New("synchronous_standby_names holds *, so the source can take sqlsync for a synchronous standby "+
			"and make commits wait for it; list the standbys by name"))
	}
	return here, problems, warnings, nil
}

func lsn(position event.Position) string { return pglogrepl.LSN(position).String() }

func fatalf(format string, args ...any) error { return connection.Fatal(fmt.Errorf(format, args...)) }

// gap reports that changes are missing for good.
func gap(format string, args ...any) error {
	return fatalf(format+". Changes may be missing, so the stream cannot go on: run sqlsync teardown, "+
		"then start with a new data directory to copy again", args...)
}
