package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

// schemaChange alters a table, written @, that begins as kv with two rows.
type schemaChange struct {
	table string
	from  engines
	sql   string
}

var schemaChanges = []schemaChange{
	{"added_default", nil, "ALTER TABLE @ ADD w int DEFAULT 7; INSERT INTO @ VALUES (3, 30, 5)"},
	{"added_quietly", nil, "/* job */ ALTER TABLE @ ADD w int DEFAULT 7"},
	{"changed_default", postgres, `ALTER TABLE @ ADD w int DEFAULT 7; ALTER TABLE @ ALTER w SET DEFAULT 8;
		ALTER TABLE @ ADD r float8 DEFAULT random(); INSERT INTO @ (id) VALUES (3)`},
	{"retyped", postgres, "ALTER TABLE @ ALTER v TYPE bigint USING v * 100; INSERT INTO @ (id) VALUES (3)"},
	{"rewritten", postgres, "ALTER TABLE @ ALTER v TYPE int USING v * 100; INSERT INTO @ (id) VALUES (3)"},
	{"reordered", mysqls, `INSERT INTO @ VALUES (3, 10); ALTER TABLE @ ADD w int AFTER id; INSERT INTO @ VALUES (4, 5, 20);
		ALTER TABLE @ MODIFY v int AFTER id; INSERT INTO @ VALUES (5, 30, 6)`},
	{"name_reused", nil, "ALTER TABLE @ RENAME COLUMN v TO old_v; ALTER TABLE @ ADD v int; INSERT INTO @ VALUES (3, 20, 21)"},
	{"column_remade", servers, "ALTER TABLE @ DROP COLUMN v; ALTER TABLE @ ADD v int; INSERT INTO @ VALUES (3, 30)"},
	{"swapped", mysqls, `CREATE TABLE @_n LIKE @; ALTER TABLE @_n ADD w int DEFAULT 4; INSERT INTO @_n (id, v) SELECT id, v FROM @;
		RENAME TABLE @ TO @_o, @_n TO @`},
	{"recreated", nil, "DROP TABLE @; CREATE TABLE @ (id int PRIMARY KEY, v int); INSERT INTO @ VALUES (9, 9)"},
	{"rebuilt", nil, `BEGIN; CREATE TABLE @_n (id int PRIMARY KEY, v int); INSERT INTO @_n SELECT id, v + 1 FROM @; DROP TABLE @;
		ALTER TABLE @_n RENAME TO @; COMMIT; INSERT INTO @ VALUES (3, 6)`},
}

func TestSchemaChangesConvergeWithNoOperator(t *testing.T) {
	inDirections(t, everySource, func(p *pair) {
		const live, away = "live_", "away_"
		changes := slices.DeleteFunc(slices.Clone(schemaChanges), func(c schemaChange) bool { return !c.from.has(p.Source.Engine) })
		var tables []string
		var listeners []listener
		for _, c := range changes {
			for _, table := range []string{live + c.table, away + c.table} {
				p.Source.Exec(p, strings.ReplaceAll(kvRows, "kv", table))
				tables, listeners = append(tables, table), append(listeners, listener{table: table})
			}
		}
		alter := func(when string) {
			for _, c := range changes {
				p.Source.Exec(p, prefixed(c.sql, when+c.table))
			}
		}
		process := p.run(listeners...)
		process.Wait(p)
		alter(live)
		process.Wait(p)
		p.Equal(tables...)
		process.Stop(p)
		alter(away)
		process = p.run(listeners...)
		process.Wait(p)
		p.Equal(tables...)

		for _, table := range tables {
			p.Source.Exec(p, "INSERT INTO "+table+" (id, v) VALUES (100, 1); UPDATE "+table+" SET v = v + 1")
		}
		process.Wait(p)
		p.Equal(tables...)
	})
}

func TestOnceFollowsASchemaChange(t *testing.T) {
	inDirections(t, everySource, func(p *pair) {
		p.Source.Exec(p, kvRows)
		p.CatchUp()
		p.Source.Exec(p, "ALTER TABLE kv ADD w int DEFAULT 7")
		p.CatchUp()
	})
}

func TestNewTableIsPickedUp(t *testing.T) {
	inDirections(t, everySource, func(p *pair) {
		p.Source.Exec(p, kvRows)
		process := p.Follow("--tables", "kv,new_*")
		p.Source.Exec(p, `CREATE TABLE other (id int); CREATE TABLE new_keyless (v int); INSERT INTO new_keyless VALUES (1), (1);
			CREATE TABLE new_copy AS SELECT * FROM kv`)
		process.Wait(p)
		p.Equal("new_keyless", "new_copy")
		p.Source.Exec(p, "UPDATE new_keyless SET v = 2; DELETE FROM new_copy WHERE id = 1")
		process.Settle(p)
		p.Equal("new_keyless", "new_copy")
		if _, err := p.Target.Query("SELECT * FROM other"); err == nil {
			p.Error("a table that matches no pattern was copied")
		}
	})
}

func TestTypesAndLabelsMadeWhileStreaming(t *testing.T) {
	inDirections(t, []direction{{pg, pg}, {pg14, ma}}, func(p *pair) {
		p.Source.Exec(p, kv)
		process := p.Follow()
		p.Source.Exec(p, `CREATE TYPE hue AS ENUM ('red'); CREATE DOMAIN raw AS bytea;
			CREATE TABLE ut (id int PRIMARY KEY, h hue, hs hue[], r raw); INSERT INTO ut VALUES (1, 'red', '{red}', '\x00ff')`)
		process.Wait(p)
		p.Equal()
		p.Source.Exec(p, "ALTER TYPE hue ADD VALUE 'teal'")
		p.Source.Exec(p, `INSERT INTO ut VALUES (2, 'teal', '{red,teal}', '\x00ff')`)
		process.Wait(p)
		p.Equal()
	})
}

// convergesOrHolds waits until all tables are equal, and reports that, or until the process holds
// with all the phrases.
func (p *pair) convergesOrHolds(process *testnode.Process, phrases ...string) (converged bool) {
	p.Helper()
	var trouble string
	testdb.Eventually(p, "equal tables or a hold", func() error {
		trouble = process.Status(p).Trouble()
		difference := testnode.Diff(p.Source, p.Target)
		if converged = difference == nil; trouble != "" {
			return nil
		}
		return difference
	})
	if !converged {
		testnode.Mentions(p, trouble, phrases...)
	}
	return converged
}

func TestStatementsOnOtherTablesArePassedOver(t *testing.T) {
	inDirections(t, []direction{{my, li}, {ma, li}}, func(p *pair) {
		p.Source.Exec(p, kvRows)
		process := p.Follow("--tables", "kv")
		p.Source.Exec(p, `CREATE TABLE side AS SELECT * FROM kv;
			CREATE TRIGGER side_t BEFORE INSERT ON side FOR EACH ROW SET NEW.v = 1;
			/* kv */ ALTER TABLE side ADD kv int; CREATE INDEX by_v ON side (v); TRUNCATE side;
			INSERT INTO kv VALUES (3, 30)`)
		process.Settle(p)
		p.Equal("kv")
		truncate := "/* job */ TRUNCATE TABLE `kv`"
		if p.Source.Engine == ma {
			truncate = "SET STATEMENT lock_wait_timeout = 50 FOR TRUNCATE kv"
		}
		p.Source.Exec(p, truncate+"; INSERT INTO kv VALUES (4, 40)")
		process.Settle(p)
		p.Expect("SELECT * FROM kv", "4,40")
	})
}
