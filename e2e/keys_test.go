package e2e

func keyless(from engines, extra, removeOne, changeOne string) scenario {
	return scenario{
		name: "equal rows without a key change one at a time", from: from, tables: "nk",
		schema: "CREATE TABLE @nk (a int, j " + extra + ", f float(24))",
		steps:  []string{"INSERT INTO @nk VALUES (NULL, '{}', 0.1), (NULL, '{}', 0.1), (NULL, '{}', 0.1)", removeOne, changeOne},
		query:  "SELECT coalesce(a, 0) FROM @nk ORDER BY 1", want: "0 1",
	}
}

var keyScenarios = []scenario{
	{
		name: "keys move in a chain", tables: "kv",
		schema: "CREATE TABLE @kv (id int PRIMARY KEY, v int)",
		steps: []string{"INSERT INTO @kv VALUES (1, 10), (2, 20)",
			"BEGIN; UPDATE @kv SET id = 3 WHERE id = 2; UPDATE @kv SET id = 2 WHERE id = 1; INSERT INTO @kv VALUES (1, 30); COMMIT"},
		query: "SELECT * FROM @kv ORDER BY id", want: "1,30 2,10 3,20",
	},
	{
		name: "two rows swap a unique value", tables: "seat",
		schema: "CREATE TABLE @seat (id int PRIMARY KEY, c char(1) NOT NULL UNIQUE)",
		steps: []string{"INSERT INTO @seat VALUES (1, 'a'), (2, 'b')",
			"BEGIN; UPDATE @seat SET c = 't' WHERE id = 1; UPDATE @seat SET c = 'a' WHERE id = 2; UPDATE @seat SET c = 'b' WHERE id = 1; COMMIT"},
		query: "SELECT * FROM @seat ORDER BY id", want: "1,b 2,a",
	},
	keyless(postgres, "json", "DELETE FROM @nk WHERE ctid = '(0,1)'", "UPDATE @nk SET a = 1 WHERE ctid = '(0,2)'"),
	keyless(mysqls, "json", "DELETE FROM @nk LIMIT 1", "UPDATE @nk SET a = 1 LIMIT 1"),
	keyless(sqlite, "text", "DELETE FROM @nk WHERE rowid = 1", "UPDATE @nk SET a = 1 WHERE rowid = 2"),
	{
		name: "a key changes only its letter case", from: mysqls, tables: "ci",
		schema: "CREATE TABLE @ci (k varchar(9) COLLATE utf8mb4_general_ci PRIMARY KEY)",
		steps:  []string{"INSERT INTO @ci VALUES ('ab')", "DELETE FROM @ci; INSERT INTO @ci VALUES ('AB')", "UPDATE @ci SET k = 'Ab'"},
		query:  "SELECT k FROM @ci", want: "Ab",
	},
	{
		name: "keys that differ in case or spaces stay apart", from: engines{pg, pg14, li}, tables: "ck",
		schema: "CREATE TABLE @ck (k text PRIMARY KEY, v int)",
		steps:  []string{"INSERT INTO @ck VALUES ('x', 1), ('X', 2), ('x ', 3)", "UPDATE @ck SET v = 4 WHERE k = 'X'"},
		query:  "SELECT k FROM @ck ORDER BY v", want: "x x  X",
	},
	{
		name: "REPLACE displaces a row by another unique key", from: notPostgres, tables: "tag",
		schema: "CREATE TABLE @tag (id integer PRIMARY KEY, s varchar(9) UNIQUE)",
		steps:  []string{"INSERT INTO @tag VALUES (1, 'a')", "REPLACE INTO @tag VALUES (2, 'a')"},
		query:  "SELECT * FROM @tag", want: "2,a",
	},
	{
		name: "a deferrable key repeats within a statement", from: postgres, tables: "dk",
		schema: "CREATE TABLE @dk (id int PRIMARY KEY DEFERRABLE, v int)",
		steps:  []string{"INSERT INTO @dk VALUES (1, 10), (2, 20), (3, 30)", "UPDATE @dk SET id = id + 1", "DELETE FROM @dk WHERE id = 4"},
		query:  "SELECT * FROM @dk ORDER BY id", want: "2,10 3,20",
	},
	{
		name: "a rollback to a savepoint", tables: "sp",
		schema: "CREATE TABLE @sp (id int PRIMARY KEY)",
		steps:  []string{"BEGIN; INSERT INTO @sp VALUES (1); SAVEPOINT s; INSERT INTO @sp VALUES (10); ROLLBACK TO s; INSERT INTO @sp VALUES (2); COMMIT"},
		query:  "SELECT id FROM @sp ORDER BY id", want: "1 2",
	},
}

const (
	family = `CREATE TABLE @pa (id int PRIMARY KEY, v int);
		CREATE TABLE @ch (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES @pa (id) ON DELETE CASCADE ON UPDATE CASCADE);`
	familyRows = "INSERT INTO @pa VALUES (1, 0), (2, 0); INSERT INTO @ch VALUES (7, 1), (8, 2);"
	circleRows = "BEGIN; INSERT INTO @team VALUES (1, NULL); INSERT INTO @crew VALUES (4, 1); UPDATE @team SET chief = 4; COMMIT;"
	circle     = `CREATE TABLE @team (id int PRIMARY KEY, chief int);
		CREATE TABLE @crew (id int PRIMARY KEY, team int, FOREIGN KEY (team) REFERENCES @team (id));
		ALTER TABLE @team ADD FOREIGN KEY (chief) REFERENCES @crew (id);`
	enforced = "PRAGMA foreign_keys = ON;"
)

func cascades(from engines, session string) scenario {
	return scenario{
		name: "cascades reach the children, and updates do not", from: from, tables: "pa ch nn",
		schema: family + "CREATE TABLE @nn (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES @pa (id) ON DELETE SET NULL ON UPDATE SET NULL)",
		steps: []string{
			familyRows + "INSERT INTO @pa VALUES (3, 0), (4, 0); INSERT INTO @ch VALUES (9, 3), (10, 4); INSERT INTO @nn VALUES (1, 1), (2, 2), (3, 3)",
			"UPDATE @pa SET v = 1",
			session + "DELETE FROM @pa WHERE id = 1; UPDATE @pa SET id = 5 WHERE id = 2",
			session + "BEGIN; DELETE FROM @pa WHERE id = 4; INSERT INTO @pa VALUES (4, 9); COMMIT",
		},
		query: "SELECT * FROM @ch ORDER BY id", want: "8,5 9,3",
	}
}

var relationScenarios = []scenario{
	cascades(servers, ""), cascades(sqlite, enforced),
	{name: "foreign keys in a circle", from: servers, tables: "team crew", schema: circle, steps: []string{circleRows}},
	{
		name: "foreign keys in a circle", from: sqlite, tables: "team crew", steps: []string{enforced + circleRows},
		schema: "CREATE TABLE @team (id int PRIMARY KEY, chief int REFERENCES @crew (id)); CREATE TABLE @crew (id int PRIMARY KEY, team int REFERENCES @team (id))",
	},
	{
		name: "a cascading truncate within a transaction", from: postgres, tables: "top sub",
		schema: "CREATE TABLE @top (id int PRIMARY KEY); CREATE TABLE @sub (id int PRIMARY KEY, p int REFERENCES @top)",
		steps: []string{"INSERT INTO @top VALUES (1); INSERT INTO @sub VALUES (7, 1)",
			"INSERT INTO @top VALUES (3); TRUNCATE @top CASCADE; INSERT INTO @top VALUES (4)"},
		query: "SELECT id FROM @top UNION ALL SELECT id FROM @sub", want: "4",
	},
	{
		name: "a truncate, which is logged as a statement", from: mysqls, tables: "top sub",
		schema: "CREATE TABLE @top (id int PRIMARY KEY); CREATE TABLE @sub (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES @top (id))",
		steps:  []string{"INSERT INTO @top VALUES (1); INSERT INTO @sub VALUES (7, 1)", "TRUNCATE @sub"},
		query:  "SELECT id FROM @top UNION ALL SELECT id FROM @sub", want: "1",
	},
	{
		name: "a row moves to a new partition", from: postgres, tables: "ev",
		schema: "CREATE TABLE @ev (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE @ev1 PARTITION OF @ev FOR VALUES FROM (0) TO (10)",
		steps:  []string{"INSERT INTO @ev VALUES (1), (2)", "CREATE TABLE @ev2 PARTITION OF @ev DEFAULT; UPDATE @ev SET id = 15 WHERE id = 1"},
		query:  "SELECT id FROM @ev ORDER BY id", want: "2 15",
	},
	{
		name: "an inherited row exists once", from: postgres, tables: "base heir",
		schema: "CREATE TABLE @base (id int PRIMARY KEY, v int); CREATE TABLE @heir () INHERITS (@base)",
		steps:  []string{"INSERT INTO @base VALUES (2, 1); INSERT INTO @heir VALUES (1, 1)", "UPDATE @base SET v = 2"},
		query:  "SELECT * FROM @heir", want: "1,2",
	},
}
