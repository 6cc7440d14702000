package statement

import "testing"

func FuzzParse(f *testing.F) {
	for _, sql := range []string{
		"SET STATEMENT a = (1) FOR TRUNCATE o.`b``c`",
		"/*!40000 ALTER TABLE t ADD CONSTRAINT c UNIQUE (a), DROP FOREIGN KEY f, RENAME TO u */",
		"ALTER TABLE t EXCHANGE PARTITION p WITH TABLE u",
		"CREATE OR REPLACE TABLE t (a INT) START TRANSACTION",
		"RENAME TABLE a TO b, c TO d -- x",
		"DROP TABLE IF EXISTS a, \"b\"",
		"WITH x AS (SELECT 'it\\'s') UPDATE t JOIN u SET a = f(1)",
		"LOAD DATA INFILE 'x' INTO TABLE t",
		"DROP INDEX i ON t",
	} {
		f.Add(sql, uint64(0))
	}
	f.Fuzz(func(t *testing.T, sql string, mode uint64) {
		for _, effect := range Parse(sql, "d", mode).Effects {
			if effect.Action == Change && effect.Cause == "" {
				t.Errorf("the change to %v has no cause", effect.Name)
			}
		}
		Mentions(sql, "d")
		OpensTransaction(sql, mode)
		Savepoint("SAVEPOINT "+sql, mode)
	})
}
