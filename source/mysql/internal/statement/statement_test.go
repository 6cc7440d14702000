package statement

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestEffects(t *testing.T) {
	verbs := map[Action]string{Create: "create", Ensure: "ensure", Truncate: "truncate", Change: "change", DropDatabase: "wipe",
		Write: "write", Call: "call", DropConstraint: "unlink", Drop: "drop", Rename: "rename"}
	for sql, want := range map[string]string{
		"-- x\n# y\n/* TRUNCATE a */ truncate table o.`b``c`":                   "truncate o.b`c",
		"SET STATEMENT a = (1), b = 'FOR' FOR TRUNCATE t":                       "truncate d.t",
		"/*!40000 ALTER TABLE t DISABLE KEYS */":                                "",
		"/*M!100100 ALTER TABLE t DROP c */":                                    "c>",
		"ALTER TABLE t COMMENT 'it\\'s, DROP c', ADD KEY (a, b)":                "",
		"ALTER TABLE t COMMENT = 'x' ENGINE = BLACKHOLE":                        "change d.t",
		"ALTER TABLE t DEFAULT CHARACTER SET latin1":                            "",
		"ALTER TABLE t CONVERT TO CHARACTER SET latin1":                         "change d.t",
		"ALTER TABLE t ADD `index` INT":                                         ">index",
		"ALTER TABLE t WAIT 3 ADD CONSTRAINT c UNIQUE (a)":                      "",
		"ALTER IGNORE TABLE t ADD UNIQUE (a)":                                   "change d.t",
		"ALTER TABLE t DROP PRIMARY KEY":                                        "change d.t",
		"DROP INDEX `PRIMARY` ON t":                                             "",
		"ALTER TABLE t DROP FOREIGN KEY IF EXISTS f, DROP CONSTRAINT c":         "unlink d.t unlink d.t",
		"ALTER TABLE t TRUNCATE PARTITION p":                                    "change d.t",
		"ALTER TABLE t DISCARD TABLESPACE":                                      "change d.t",
		"ALTER TABLE t OPTIMIZE PARTITION p, q":                                 "",
		"ALTER TABLE t EXCHANGE PARTITION p WITH TABLE o.u":                     "change o.u ensure o.u change d.t",
		"ALTER TABLE t REORGANIZE PARTITION p INTO (PARTITION q VALUES IN (1))": "change d.t",
		"ALTER TABLE t RENAME AS u":                                             "rename d.t",
		"CREATE OR REPLACE TABLE t LIKE u":                                      "change d.t ensure d.t",
		"CREATE TEMPORARY TABLE t (a INT)":                                      "",
		"DROP /*!40005 TEMPORARY */ TABLE IF EXISTS t":                          "",
		"CREATE DEFINER=a@b PROCEDURE p() TRUNCATE t":                           "",
		"DROP SCHEMA IF EXISTS o":                                               "wipe o.",
		"REPLACE LOW_PRIORITY INTO t SELECT * FROM u":                           "write d.t",
		"UPDATE t, (o.set) SET a = 1":                                           "write d.t write o.set",
		"ANALYZE DELETE t WHERE u":                                              "write d.t",
		"ALTER TABLE t RENAME u, CHANGE a b INT, RENAME COLUMN b TO a":          "a>b b>a rename d.t",
		"ALTER TABLE t ADD (a DECIMAL(4,2), KEY (a), b INT), MODIFY c TEXT":     ">a >b c>c",
		"ALTER TABLE t ADD a INT AS (b + 1)":                                    ">a change d.t",
		"ALTER TABLE t MODIFY a DOUBLE PRECISION(5,2)":                          "a>a change d.t",
		"ALTER TABLE t ADD a INT REFERENCES p (id) ON DELETE CASCADE":           ">a change d.t",
		"ALTER TABLE t DROP SYSTEM VERSIONING":                                  "change d.t",
		"ALTER TABLE t UNHEARD OF":                                              "change d.t",
		"ALTER TABLE t CONVERT TABLE u TO PARTITION p VALUES IN (1)":            "drop d.u change d.t",
		"UNHEARD t": "write d.t",
	} {
		var got []string
		for _, effect := range Parse(sql, "d", 0).Effects {
			for _, column := range effect.Columns {
				got = append(got, column.Old+">"+column.New)
			}
			if effect.Action != Alter {
				got = append(got, fmt.Sprintf("%s %s.%s", verbs[effect.Action], effect.Name.Database, effect.Name.Table))
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", sql, got, want)
		}
	}
}

func TestBackslashFollowsTheSQLMode(t *testing.T) {
	const sql = `ALTER TABLE t COMMENT 'a\', DROP c -- '`
	if len(Parse(sql, "d", noBackslashEscapes).Effects[0].Columns) != 1 || Parse(sql, "d", 0).Effects[0].Columns != nil {
		t.Error("the end of the literal is misplaced")
	}
}

func TestAnyTextIsRead(t *testing.T) {
	pieces := strings.Fields("ALTER TABLE DROP RENAME CREATE INDEX ON TO ADD CONSTRAINT CONVERT EXCHANGE SET STATEMENT FOR UPDATE MODIFY CHANGE DEFAULT 1 t , . ( ) ' ` \\ /* /*! */ --")
	rapid.Check(t, func(t *rapid.T) {
		sql := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "pieces"), " ")
		if effects := Parse("ALTER TABLE t DROP c, "+sql, "d", 0).Effects; effects[0].Columns[0].Old != "c" {
			t.Errorf("the first clause gave %v", effects[0])
		}
		Parse(sql, "d", 0)
	})
}
