package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
	"github.com/sqlsync-io/sqlsync/internal/finding"
	"github.com/sqlsync-io/sqlsync/source"
)

// survey is the catalog at one moment, as far as it concerns the stream.
type survey struct {
	digest      string
	seen        *visibility
	publication *publication // nil if there is none
	names       map[uint32]event.TableName
	partitions  map[uint32]bool
	tables      []*table // selected and fit, sorted
	unfit       unfitTables
	// unfilterable holds the tables that are captured, but without the old rows that a filter needs.
	unfilterable unfitTables
	unknown      error // about a table that is named outright
	// findings lists all that is wrong with the selected tables, and those that are passed over.
	findings []error
	// definitions holds the whole definitions of the tables that differ from the ledger.
	definitions map[event.TableName]*event.Table
}

// unfitTables says why selected tables cannot be captured.
type unfitTables map[event.TableName]error

func (u unfitTables) refusal() error {
	const mostShown = 5
	var causes []error
	for _, name := range slices.SortedFunc(maps.Keys(u), event.TableName.Compare) {
		if len(causes) == mostShown {
			causes = append(causes, fmt.Errorf("%d more tables cannot be captured", len(u)-mostShown))
			break
		}
		causes = append(causes, fmt.Errorf("table %q %w", name, u[name]))
	}
	return errors.Join(causes...)
}

func (v *survey) refusal() error {
	return errors.Join(connection.Rejected(v.unknown), v.unfit.refusal())
}

// surveyAlone is survey in a transaction of its own, for a stream that is to act on it.
func (c *Connector) surveyAlone(ctx context.Context, conn *pg.Conn) (*survey, error) {
	if _, err := conn.ExecContext(ctx, beginReading); err != nil {
		return nil, err
	}
	found, err := c.survey(ctx, conn)
	if err == nil {
		err = found.describeChanged(ctx, conn)
	}
	if err == nil {
		_, err = conn.ExecContext(ctx, "COMMIT")
	}
	return found, err
}

// survey reads the catalog, and locks none of the application's tables.
func (c *Connector) survey(ctx context.Context, conn *pg.Conn) (v *survey, err error) {
	v = &survey{unfit: unfitTables{}, unfilterable: unfitTables{}, seen: &visibility{}}
	var user string
	if err := conn.QueryRowContext(ctx, "SELECT current_user, pg_current_snapshot(), ("+digestQuery+")").Scan(&user, v.seen, &v.digest); err != nil {
		return nil, err
	}
	if v.publication, err = c.readPublication(ctx, conn); err != nil {
		return nil, err
	}
	known := &ledger{}
	if v.publication != nil {
		known = v.publication.ledger
	}
	relations, err := listRelations(ctx, conn)
	if err != nil {
		return nil, err
	}
	selected := v.choose(c.tables, relations, slices.Concat(namesOf(known.Tables), known.Gone))
	if err := readDetails(ctx, conn, selected); err != nil {
		return nil, err
	}
	if err := restoreKeys(ctx, conn, selected, known.Identities); err != nil {
		return nil, err
	}
	captured := byOID(known.Tables)
	for _, t := range selected {
		outright := c.tables.Names(t.TableName)
		if t.Members[0].extension != "" && !outright {
			continue
		}
		cause := c.unsuited(t)
		if cause != nil && !outright {
			passed := finding.Warnf("passing over table %q, which %w", t.TableName, cause)
			c.warnings.say(passed.Error())
			v.findings = append(v.findings, passed)
			continue
		}
		causes := slices.DeleteFunc(append([]error{cause}, c.obstacles(t, captured[t.oid()], user)...), func(e error) bool { return e == nil })
		for _, cause := range causes {
			v.findings = append(v.findings, fmt.Errorf("table %q %w", t.TableName, cause))
		}
		if len(causes) > 0 {
			v.unfit[t.TableName] = connection.Rejected(causes[0])
			continue
		}
		v.tables = append(v.tables, t)
		if cause := c.filterObstacle(t); cause != nil {
			v.unfilterable[t.TableName] = connection.Rejected(cause)
		}
	}
	return v, nil
}

const relationsQuery = `
SELECT c.oid, nspname, relname, coalesce(inhparent, 0), relpersistence = 'u', relkind = 'f', coalesce(extname, '')
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
LEFT JOIN pg_inherits ON inhrelid = c.oid AND relispartition
LEFT JOIN (pg_depend d JOIN pg_extension e ON e.oid = refobjid AND refclassid = 'pg_extension'::regclass)
	ON classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'
WHERE (relkind IN ('r', 'p') OR relkind = 'f' AND relispartition) AND relpersistence <> 't'
	AND c.oid >= 16384 AND nspname <> 'information_schema'
ORDER BY c.oid`

func listRelations(ctx context.Context, conn *pg.Conn) (all []*member, err error) {
	err = dialect.EachRow(ctx, conn, func(rows *sql.Rows) error {
		m := &member{}
		all = append(all, m)
		return rows.Scan(&m.OID, &m.name.Schema, &m.name.Name, &m.parent, &m.unlogged, &m.foreign, &m.extension)
	}, relationsQuery)
	return all, err
}

// choose returns the selected tables, each with its partitions. Those that were captured once may
// be missing.
func (v *survey) choose(selection event.Selection, relations []*member, once []event.TableName) (tables []*table) {
	v.names, v.partitions = map[uint32]event.TableName{}, map[uint32]bool{}
	partitions := map[uint32][]*member{}
	for _, m := range relations {
		v.names[m.OID], v.partitions[m.OID] = m.name, m.parent != 0
		partitions[m.parent] = append(partitions[m.parent], m)
	}
	_, v.unknown = source.Select(selection, slices.AppendSeq(once, maps.Values(v.names)))
	for waiting := partitions[0]; len(waiting) > 0; waiting = waiting[1:] {
		m := waiting[0]
		if !selection.Matches(m.name) {
			waiting = append(waiting, partitions[m.OID]...)
			continue
		}
		t := &table{TableName: m.name, Members: []*member{m}}
		for i := 0; i < len(t.Members); i++ {
			t.Members = append(t.Members, partitions[t.Members[i].OID]...)
		}
		tables = append(tables, t)
	}
	slices.SortFunc(tables, func(a, b *table) int { return a.Compare(b.TableName) })
	return tables
}
