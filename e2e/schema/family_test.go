package schema

import (
	"strings"
	"testing"
)

func TestCascadesOutlastChangesToKin(t *testing.T) {
	const setup = `CREATE TABLE a (id int PRIMARY KEY);
		CREATE TABLE b (id int PRIMARY KEY, a int, FOREIGN KEY (a) REFERENCES a (id) ON DELETE CASCADE);
		CREATE TABLE c (id int PRIMARY KEY, b int, FOREIGN KEY (b) REFERENCES b (id) ON DELETE CASCADE);
		CREATE TABLE d (id int PRIMARY KEY, c int, FOREIGN KEY (c) REFERENCES c (id) ON DELETE CASCADE);
		INSERT INTO a VALUES (1), (2), (3); INSERT INTO b SELECT id, id FROM a; INSERT INTO c SELECT * FROM b; INSERT INTO d SELECT * FROM c`
	inDirections(t, []direction{{ma, li}}, func(p *pair) {
		p.Source.Exec(p, setup)
		p.Follow()
		p.withoutCopy(func() {
			p.Change("ALTER TABLE d ADD n int FIRST; INSERT INTO d VALUES (1, 4, 1); DELETE FROM a WHERE id = 1")
			p.Change("ALTER TABLE a ADD n int FIRST; INSERT INTO a VALUES (1, 4); DELETE FROM a WHERE id = 2")
		})
		p.Expect("SELECT id FROM d", "3")
	})
}

func TestForeignKeyToANewParent(t *testing.T) {
	inDirections(t, []direction{{pg, pg}, {pg, li}}, func(p *pair) {
		p.Source.Exec(p, kvRows)
		p.CatchUp()
		p.Source.Exec(p, "CREATE TABLE vs (v int PRIMARY KEY); INSERT INTO vs VALUES (10), (20); ALTER TABLE kv ADD FOREIGN KEY (v) REFERENCES vs")
		if log := p.CatchUp().Stderr; strings.Contains(log, "not carried over") {
			p.Errorf("something is said to be left out:\n%s", log)
		}
		if p.Target.Engine == li {
			p.Expect(`SELECT "table" FROM pragma_foreign_key_list('kv')`, "vs")
		} else {
			p.Expect("SELECT confrelid::regclass FROM pg_constraint WHERE contype = 'f'", "vs")
		}
	})
}
