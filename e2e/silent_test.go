package e2e

import (
	"fmt"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestCodeThatUnicodeLacksHolds(t *testing.T) {
	inDirections(t, []direction{{my, li}, {ma, ma}}, func(p *pair) {
		codes := map[string]string{"cp1251": "98", "tis620": "FF", "sjis": "8540"}
		var listeners []listener
		insert := func(way, charset string) {
			p.Source.Exec(p, fmt.Sprintf("INSERT INTO %s VALUES (7, X'3F%s')", way+charset, codes[charset]))
		}
		for charset := range codes {
			for _, way := range []string{copied, stepwise} {
				listeners = append(listeners, listener{table: way + charset})
				p.Source.Exec(p, fmt.Sprintf("CREATE TABLE %s (id int PRIMARY KEY, v varchar(9) CHARSET %s); INSERT INTO %[1]s VALUES (1, 'why?')", way+charset, charset))
			}
			insert(copied, charset)
		}
		process := p.run(listeners...)
		for charset := range codes {
			process.WaitListener(p, stepwise+charset, "to run", func(l testnode.Listener) bool { return l.State == "running" })
			p.Source.Exec(p, "INSERT INTO "+stepwise+charset+" VALUES (2, '??')")
			insert(stepwise, charset)
		}
		for charset := range codes {
			for _, way := range []string{copied, stepwise} {
				p.awaitHold(process, way+charset, way+charset, "id=7", `"v"`, "stands for no character")
			}
			p.Expect("SELECT v FROM "+stepwise+charset+" ORDER BY id", "why? ??")
		}
	})
}

func TestTriggerThatWouldFireTwiceHolds(t *testing.T) {
	inDirections(t, []direction{{pg, pg}, {my, my}, {ma, ma}, {li, li}}, func(p *pair) {
		tables := kv + "CREATE TABLE log (id int);"
		trigger := "CREATE TRIGGER noted AFTER INSERT ON kv FOR EACH ROW BEGIN INSERT INTO log VALUES (NEW.id); END"
		drop := "DROP TRIGGER noted"
		if p.Target.Engine.IsPostgres() {
			trigger = `CREATE FUNCTION noted() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.log VALUES (NEW.id); RETURN NULL; END';
				CREATE TRIGGER noted AFTER INSERT ON kv FOR EACH ROW EXECUTE FUNCTION noted(); ALTER TABLE kv ENABLE ALWAYS TRIGGER noted`
			drop = "ALTER TABLE kv ENABLE TRIGGER noted" // sqlsync switches off ordinary ones
		}
		p.Source.Exec(p, tables+trigger)
		p.Target.Exec(p, tables+trigger)
		p.Source.Exec(p, "INSERT INTO kv VALUES (1, 10)")
		process := p.Sync()
		process.WaitHolding(p, `"noted"`, "kv", "log", "drop the trigger")
		p.Expect("SELECT id FROM log", "")
		p.Target.Exec(p, drop)
		process.Wait(p)
		p.Change("INSERT INTO kv VALUES (2, 20)")
	})
}

func TestUnloggedTargetTableIsRefused(t *testing.T) {
	inDirections(t, []direction{{li, pg}, {li, pg14}}, func(p *pair) {
		p.Source.Exec(p, kvRows)
		p.Target.Exec(p, kv+"ALTER TABLE kv SET UNLOGGED")
		p.Once().Expect(p, 1, "kv", "unlogged", "SET LOGGED")
		p.Target.Exec(p, "ALTER TABLE kv SET LOGGED")
		process := p.Follow()
		p.Equal()
		p.Target.Exec(p, "ALTER TABLE kv SET UNLOGGED")
		p.Source.Exec(p, "INSERT INTO kv VALUES (3, 30)")
		process.WaitHolding(p, "kv", "SET LOGGED")
	})
}

func TestTableThatTheUserCanNoLongerSeeHolds(t *testing.T) {
	inDirections(t, []direction{{ma, li}}, func(p *pair) {
		user := "user_" + p.Source.Name
		p.Source.Exec(p, kvRows+prefixed(`CREATE TABLE hidden (id int PRIMARY KEY); CREATE USER @ IDENTIFIED BY '`+testdb.Password+`';
			GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO @; GRANT SELECT ON kv TO @; GRANT SELECT ON hidden TO @`, user))
		p.From = p.Source.URLAs(user, testdb.Password)
		p.CatchUp()
		p.Source.Exec(p, "REVOKE SELECT ON hidden FROM "+user+"; INSERT INTO hidden VALUES (1)")
		p.Once().Expect(p, 1, "hidden", "no longer captured")
		p.Source.Exec(p, "GRANT SELECT ON hidden TO "+user)
		p.CatchUp()
	})
}
