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
			p.source.Exec(p, fmt.Sprintf("INSERT INTO %s VALUES (7, X'3F%s')", way+charset, codes[charset]))
		}
		for charset := range codes {
			for _, way := range []string{copied, stepwise} {
				listeners = append(listeners, listener{table: way + charset})
				p.source.Exec(p, fmt.Sprintf("CREATE TABLE %s (id int PRIMARY KEY, v varchar(9) CHARSET %s); INSERT INTO %[1]s VALUES (1, 'why?')", way+charset, charset))
			}
			insert(copied, charset)
		}
		process := p.run(listeners...)
		for charset := range codes {
			process.WaitStatus(p, "the copy", func(s testnode.Status) bool { return listenerOf(s, stepwise+charset).State == "running" })
			p.source.Exec(p, "INSERT INTO "+stepwise+charset+" VALUES (2, '??')")
			insert(stepwise, charset)
		}
		for charset := range codes {
			for _, way := range []string{copied, stepwise} {
				p.awaitHold(process, way+charset, way+charset, "id=7", `"v"`, "stands for no character")
			}
			p.expect("SELECT v FROM "+stepwise+charset+" ORDER BY id", "why? ??")
		}
	})
}

func TestTriggerThatWouldFireTwiceHolds(t *testing.T) {
	inDirections(t, []direction{{pg, pg}, {my, my}, {ma, ma}, {li, li}}, func(p *pair) {
		tables := kv + "CREATE TABLE log (id int);"
		trigger := "CREATE TRIGGER noted AFTER INSERT ON kv FOR EACH ROW BEGIN INSERT INTO log VALUES (NEW.id); END"
		drop := "DROP TRIGGER noted"
		if p.target.Engine.IsPostgres() {
			trigger = `CREATE FUNCTION noted() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.log VALUES (NEW.id); RETURN NULL; END';
				CREATE TRIGGER noted AFTER INSERT ON kv FOR EACH ROW EXECUTE FUNCTION noted(); ALTER TABLE kv ENABLE ALWAYS TRIGGER noted`
			drop = "ALTER TABLE kv ENABLE TRIGGER noted" // sqlsync switches off ordinary ones
		}
		p.source.Exec(p, tables+trigger)
		p.target.Exec(p, tables+trigger)
		p.source.Exec(p, "INSERT INTO kv VALUES (1, 10)")
		process := p.sync()
		process.WaitHolding(p, `"noted"`, "kv", "log", "drop the trigger")
		p.expect("SELECT id FROM log", "")
		p.target.Exec(p, drop)
		process.Wait(p)
		p.apply(process, "INSERT INTO kv VALUES (2, 20)")
	})
}

func TestUnloggedTargetTableIsRefused(t *testing.T) {
	inDirections(t, []direction{{li, pg}, {li, pg14}}, func(p *pair) {
		p.source.Exec(p, kvRows)
		p.target.Exec(p, kv+"ALTER TABLE kv SET UNLOGGED")
		p.once().Expect(p, 1, "kv", "unlogged", "SET LOGGED")
		p.target.Exec(p, "ALTER TABLE kv SET LOGGED")
		process := p.follow()
		p.equal()
		p.target.Exec(p, "ALTER TABLE kv SET UNLOGGED")
		p.source.Exec(p, "INSERT INTO kv VALUES (3, 30)")
		process.WaitHolding(p, "kv", "SET LOGGED")
	})
}

func TestTableThatTheUserCanNoLongerSeeHolds(t *testing.T) {
	inDirections(t, []direction{{ma, li}}, func(p *pair) {
		user := "user_" + p.source.Name
		p.source.Exec(p, kvRows+prefixed(`CREATE TABLE hidden (id int PRIMARY KEY); CREATE USER @ IDENTIFIED BY '`+testdb.Password+`';
			GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO @; GRANT SELECT ON kv TO @; GRANT SELECT ON hidden TO @`, user))
		p.from = p.source.URLAs(user, testdb.Password)
		p.catchUp()
		p.source.Exec(p, "REVOKE SELECT ON hidden FROM "+user+"; INSERT INTO hidden VALUES (1)")
		p.once().Expect(p, 1, "hidden", "no longer captured")
		p.source.Exec(p, "GRANT SELECT ON hidden TO "+user)
		p.catchUp()
	})
}
