package testnode_test

import (
	"fmt"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestMain(m *testing.M) { testnode.Main(m) }

func TestDiffIgnoresSpellingsAndNothingElse(t *testing.T) {
	type side struct {
		engine         testdb.Engine
		column, values string
	}
	const pg, ma, li = testdb.Postgres, testdb.MariaDB, testdb.SQLite
	databases := map[testdb.Engine][2]*testdb.Database{}
	for _, engine := range []testdb.Engine{pg, ma, li} {
		databases[engine] = [2]*testdb.Database{testdb.New(t, engine), testdb.New(t, engine)}
	}
	for i, c := range []struct {
		source, target side
		equal          bool
	}{
		{side{pg, "bool", "(true), (false)"}, side{li, "int", "(0), (1)"}, true},
		{side{pg, "bytea", `('\x00ff')`}, side{li, "blob", "(x'00ff')"}, true},
		{side{pg, "numeric", "(1.50), (100)"}, side{ma, "decimal(9,4)", "(1.5), (100)"}, true},
		{side{pg, "real", "(0.1), (16777216)"}, side{ma, "float", "(0.1), (16777216)"}, true},
		{side{pg, "real", "(-253969792)"}, side{li, "real", "(-253969790)"}, true},
		{side{ma, "float", "(-253969792)"}, side{pg, "real", "(-253969792)"}, true},
		{side{pg, "timestamptz", "('2024-01-02 04:04:10.50+01')"}, side{li, "datetime", "('2024-01-02T03:04:10.5Z')"}, true},
		{side{pg, "jsonb", `('{"b": 1.0, "a": [null]}')`}, side{li, "text", `('{"a":[null],"b":1}')`}, true},
		{side{li, "", "(''), (x''), (NULL), (1.5)"}, side{li, "", "(''), (x''), (NULL), (1.5)"}, true},
		{side{pg, "numeric", "(1.50)"}, side{pg, "numeric", "(1.5)"}, false},
		{side{pg, "bigint", "(9007199254740993)"}, side{li, "real", "(9007199254740993)"}, false},
		{side{pg, "float8", "(0.30000000000000004)"}, side{li, "real", "(0.3)"}, false},
		{side{pg, "timestamp", "('2024-01-02 03:04:05.000001')"}, side{ma, "datetime", "('2024-01-02 03:04:05')"}, false},
		{side{pg, "jsonb", "('[9007199254740993]')"}, side{li, "text", "('[9007199254740992]')"}, false},
		{side{pg, "text", "('1.0')"}, side{li, "text", "('1')"}, false},
		{side{pg, "text", "('NULL')"}, side{li, "text", "(NULL)"}, false},
		{side{pg, "int", "(1), (1), (2)"}, side{li, "int", "(1), (2), (2)"}, false},
		{side{ma, "float", "(1.0000001)"}, side{ma, "float", "(1)"}, false},
		{side{ma, "varchar(9)", "('a')"}, side{ma, "varchar(9)", "('A')"}, false},
		{side{li, "", "(1)"}, side{li, "", "(1.0)"}, false},
		{side{li, "", "('a' || char(0) || 'b')"}, side{li, "", "('a' || char(0) || 'c')"}, false},
	} {
		name := fmt.Sprint("t", i)
		source, target := databases[c.source.engine][0], databases[c.target.engine][1]
		const create = "CREATE TABLE %[1]s (v %s); INSERT INTO %[1]s VALUES %[3]s"
		source.Exec(t, fmt.Sprintf(create, name, c.source.column, c.source.values))
		target.Exec(t, fmt.Sprintf(create, name, c.target.column, c.target.values))
		if err := testnode.Diff(source, target, name); (err == nil) != c.equal {
			t.Errorf("%v against %v: got %v, want equal: %t", c.source, c.target, err, c.equal)
		}
	}
}
