package postgres

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/lib/pq"

	"github.com/sqlsync-io/sqlsync/event"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

// compare returns a change for each selected table in the ledger, in an order in which each new name
// is free, and the names of those whose capture had a break.
func (v *survey) compare(selection event.Selection) (changes []*change, broken []event.TableName) {
	current, named := byOID(v.tables), byName(v.tables)
	var renames []*change
	taken := map[event.TableName]bool{}
	for _, was := range v.publication.ledger.Tables {
		if !selection.Matches(was.TableName) {
			continue
		}
		c := &change{Was: was, Now: current[was.oid()]}
		taken[was.TableName] = true
		if cause := v.interruption(was, c.Now); cause != "" {
			renamed := v.names[was.oid()] != was.TableName
			c.Now, c.Upset, c.Dropped = nil, cause, renamed && named[was.TableName] == nil
			broken = append(broken, was.TableName)
		} else if c.Now == nil {
			v.end(c, named)
		} else if c.Now.TableName != was.TableName {
			renames = append(renames, c)
			continue
		}
		changes = append(changes, c)
	}
	for {
		i := slices.IndexFunc(renames, func(c *change) bool { return !taken[c.Now.TableName] })
		if i < 0 {
			break
		}
		delete(taken, renames[i].Was.TableName)
		changes, renames = append(changes, renames[i]), slices.Delete(renames, i, i+1)
	}
	// The rest take the place of tables that are gone, or each other's.
	for _, c := range renames {
		v.end(c, named)
	}
	return append(changes, renames...), broken
}

// end makes a change the last of its table.
func (v *survey) end(c *change, named map[event.TableName]*table) {
	name, exists := v.names[c.Was.oid()]
	c.Now, c.Dropped = nil, named[c.Was.TableName] == nil && v.unfit[c.Was.TableName] == nil
	switch {
	case !c.Dropped:
		c.Upset = "was replaced by another table of its name"
	case !exists:
		c.Upset = "was dropped"
	case name != c.Was.TableName:
		c.Upset = fmt.Sprintf("was renamed to %q", name)
	default:
		c.Upset = "became a partition"
	}
}

// interruption says why the capture of a table that is still wanted had a break, or returns "".
func (v *survey) interruption(was, now *table) string {
	switch {
	case v.names[was.oid()] != was.TableName && now == nil:
		return ""
	case now == nil && v.unfit[was.TableName] != nil:
		return "can no longer be captured: it " + v.unfit[was.TableName].Error()
	case now == nil && v.partitions[was.oid()]:
		return ""
	case now == nil:
		return "can no longer be captured: it became part of an extension, or it has an unlogged or foreign part"
	case v.publication.altered:
		return "was in a publication whose options were changed"
	}
	for _, m := range was.Members {
		if m.Entry != 0 && m.Entry != v.publication.entries[m.OID] && now.member(m.OID) != nil {
			return "was removed from the publication"
		}
	}
	return ""
}

// differs reports whether anything happened to a table's definition, even if it was undone since.
func differs(was, now *table) bool {
	return was.TableName != now.TableName || was.Width != now.Width || was.Rules != now.Rules ||
		!slices.Equal(was.Key, now.Key) || !slices.Equal(was.Restraints, now.Restraints) || !reflect.DeepEqual(was.Columns, now.Columns)
}

// describeChanged reads whole definitions, in the survey's transaction.
func (v *survey) describeChanged(ctx context.Context, conn *pg.Conn) error {
	if v.publication == nil {
		return nil
	}
	var names []event.TableName
	known := byOID(v.publication.ledger.Tables)
	for _, now := range v.tables {
		if was := known[now.oid()]; was != nil && differs(was, now) {
			names = append(names, now.TableName)
		}
	}
	if names == nil {
		return nil
	}
	definitions, err := pg.Describe(ctx, conn, names)
	v.definitions = map[event.TableName]*event.Table{}
	for _, definition := range definitions {
		v.definitions[definition.TableName] = definition
	}
	return err
}

// examine completes the changes, and leaves out those in which nothing happened. Every row that was
// written since the ledger's tables were last seen has a transaction id from the horizon on.
func examine(ctx context.Context, conn *pg.Conn, found *survey, changes []*change, horizon uint64) (kept []*change, err error) {
	var described []*member
	for _, c := range changes {
		if c.Now == nil {
			kept = append(kept, c)
			continue
		}
		if c.Upset, err = upheaval(ctx, conn, c.Was, c.Now); err != nil {
			return nil, err
		}
		if c.Definition = found.definitions[c.Now.TableName]; c.Definition != nil {
			c.Definition.Key, c.Drops = c.Now.keyOf(c.Definition), c.newDrops()
			if err := c.weighRows(ctx, conn, horizon); err != nil {
				return nil, err
			}
			described = append(described, c.Now.Members...)
		}
		if c.Definition != nil || c.Upset != "" {
			kept = append(kept, c)
		}
	}
	// The server prints definitions, and rows are read, by today's catalog and not by the survey's.
	if hold, err := stampsHold(ctx, conn, described); err != nil {
		return nil, err
	} else if !hold {
		return nil, errOutdated
	}
	return kept, nil
}

func (c *change) newDrops() map[int16]uint32 {
	drops := map[int16]uint32{}
	for number, xid := range c.Now.drops {
		if number > c.Was.Width || c.Was.column(number) != nil {
			drops[number] = xid
		}
	}
	return drops
}

// stampsHold reports whether members are still as a survey found them.
func stampsHold(ctx context.Context, conn *pg.Conn, members []*member) (hold bool, err error) {
	if len(members) == 0 {
		return true, nil
	}
	var oids, stamps pq.Int64Array
	for _, m := range members {
		oids, stamps = append(oids, int64(m.OID)), append(stamps, int64(m.stamp))
	}
	err = conn.QueryRowContext(ctx, `SELECT bool_and(stamp = `+stampSQL+`)
		FROM unnest($1::oid[], $2::int[]) surveyed(id, stamp) LEFT JOIN pg_class c ON c.oid = id`, oids, stamps).Scan(&hold)
	return hold, err
}

// upheaval says what happened to a table that takes a new copy, apart from a rewrite, or returns "".
func upheaval(ctx context.Context, conn *pg.Conn, was, now *table) (string, error) {
	for _, c := range now.Columns {
		old := was.column(c.Number)
		switch {
		case old == nil && c.Generated != 0:
			return fmt.Sprintf("had the generated column %q added", c.Name), nil
		case old == nil:
			continue
		case old.Generated != c.Generated:
			return fmt.Sprintf("had the expression of column %q changed", c.Name), nil
		}
		for oid, label := range old.Labels {
			if old.Type == c.Type && c.Labels[oid] != label {
				return fmt.Sprintf("had the label %q of column %q renamed", label, c.Name), nil
			}
		}
	}
	if !slices.Equal(was.keyNumbers(), now.keyNumbers()) {
		return keyChanged, nil
	}
	for _, m := range was.Members {
		if current := now.member(m.OID); current == nil || current.Link != m.Link {
			return "had a partition detached or dropped", nil
		}
	}
	for _, m := range now.Members {
		if was.member(m.OID) == nil {
			if cause, err := missedRows(ctx, conn, now, m); cause != "" || err != nil {
				return cause, err
			}
		}
	}
	return "", nil
}

const keyChanged = "had its key changed"

// missedRows reports a new partition that may hold rows from before it was published.
func missedRows(ctx context.Context, conn *pg.Conn, t *table, m *member) (string, error) {
	name := pg.Quoter.Table(m.name)
	cause := fmt.Sprintf("had partition %q attached with rows", m.name)
	if m.Entry != 0 {
		// It is being published only now, so those who are writing to it must finish first.
		if _, err := conn.ExecContext(ctx, "LOCK TABLE "+name+" IN SHARE MODE"); err != nil {
			return "", err
		}
		cause = fmt.Sprintf("has no primary key, and its new partition %q held rows before it could be published", m.name)
	} else if !m.attached {
		return "", nil
	}
	if !m.readable {
		name = pg.Quoter.Table(t.TableName)
	}
	var found bool
	if err := conn.QueryRowContext(ctx, fmt.Sprintf(
		"SELECT EXISTS (SELECT FROM %s WHERE tableoid = ANY (ARRAY(SELECT relid FROM pg_partition_tree(%d))))", name, m.OID)).Scan(&found); !found {
		return "", err
	}
	return cause, nil
}
