package e2e

import (
	"fmt"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestColumnNarrowedUnderARunningSyncHolds(t *testing.T) {
	inDirections(t, []direction{{li, pg}, {li, my}, {li, ma}}, func(p *pair) {
		const create = "CREATE TABLE m (id int PRIMARY KEY, v %s)"
		p.Source.Exec(p, fmt.Sprintf(create, "real"))
		p.Target.Exec(p, fmt.Sprintf(create, "double precision"))
		process := p.Follow()
		p.Change("INSERT INTO m VALUES (1, 0.5)")
		// No server warns when it rounds a double to a float.
		if p.Target.Engine.IsPostgres() {
			p.Target.Exec(p, "ALTER TABLE m ALTER v TYPE real")
		} else {
			p.Target.Exec(p, "ALTER TABLE m MODIFY v float")
		}
		p.Source.Exec(p, "INSERT INTO m VALUES (2, 0.25); INSERT INTO m VALUES (7, 0.123456789012)")
		process.WaitHolding(p, "id=7", `"v"`, "rounded")
		p.Expect("SELECT id FROM m WHERE id = 7", "")
	})
}

// remake replaces kv on the target with an empty table, in one step.
func (p *pair) remake() {
	p.Helper()
	if !p.Target.Engine.IsMySQL() {
		p.Target.Exec(p, "BEGIN; DROP TABLE kv;"+kv+"COMMIT")
		return
	}
	// The server keeps a table's time of creation in seconds.
	p.Target.Await(p, "SELECT now() > create_time + INTERVAL 1 SECOND FROM information_schema.tables WHERE table_schema = database() AND table_name = 'kv'", "1")
	p.Target.Exec(p, "CREATE TABLE fresh LIKE kv; RENAME TABLE kv TO stale, fresh TO kv; DROP TABLE stale")
}

func TestTableMadeAnewOnTheTargetIsCopiedAgain(t *testing.T) {
	inDirections(t, []direction{{li, pg}, {li, my}, {li, ma}, {li, li}}, func(p *pair) {
		becomesEqual := func() {
			testdb.Eventually(p, "equal tables", func() error { return testnode.Diff(p.Source, p.Target) })
		}
		p.Source.Exec(p, kv)
		process := p.Follow()
		p.Change("INSERT INTO kv VALUES (1, 10), (2, 20)")

		p.remake() // under changes
		p.Source.Exec(p, "INSERT INTO kv VALUES (3, 30)")
		becomesEqual()
		process.Settle(p)

		p.remake() // while the source is quiet
		becomesEqual()
		process.Settle(p)

		process.Stop(p)
		p.remake()
		p.CatchUp()
	})
}

func TestStreamRefusesATableThatAnotherRunReplaced(t *testing.T) {
	inDirections(t, []direction{{li, pg}, {li, ma}, {li, li}}, func(p *pair) {
		p.Source.Exec(p, "CREATE TABLE log (v int); INSERT INTO log VALUES (1)")
		p.CatchUp()
		p.Source.Exec(p, "INSERT INTO log VALUES (2)")
		p.Node.Command(p, "sync", p.From, p.To, "--copy-only", "--existing", "replace").Expect(p, 0)
		p.Once().Expect(p, 1, "log", "--existing replace")
		p.Equal()
		p.CatchUp("--existing", "replace")
	})
}
