package schema

import "testing"

func TestCascadesOutlastChangesToKin(t *testing.T) {
	const setup = `CREATE TABLE a (id int PRIMARY KEY);
		CREATE TABLE b (id int PRIMARY KEY, a int, FOREIGN KEY (a) REFERENCES a (id) ON DELETE CASCADE);
		CREATE TABLE c (id int PRIMARY KEY, b int, FOREIGN KEY (b) REFERENCES b (id) ON DELETE CASCADE);
		CREATE TABLE d (id int PRIMARY KEY, c int, FOREIGN KEY (c) REFERENCES c (id) ON DELETE CASCADE);
		INSERT INTO a VALUES (1), (2), (3); INSERT INTO b SELECT id, id FROM a; INSERT INTO c SELECT * FROM b; INSERT INTO d SELECT * FROM c`
	inDirections(t, []direction{{ma, li}}, func(p *pair) {
		p.source.Exec(p, setup)
		p.follow()
		p.withoutCopy(func() {
			p.change("ALTER TABLE d ADD n int FIRST; INSERT INTO d VALUES (1, 4, 1); DELETE FROM a WHERE id = 1")
			p.change("ALTER TABLE a ADD n int FIRST; INSERT INTO a VALUES (1, 4); DELETE FROM a WHERE id = 2")
		})
		p.expect("SELECT id FROM d", "3")
	})
}
