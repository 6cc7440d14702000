package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

// footprint lists all that sqlsync could change in a source, other than rows.
func (p *pair) footprint() string {
	switch {
	case p.Source.Engine.IsPostgres():
		return p.Source.Text(p, `SELECT slot_name::text FROM pg_replication_slots WHERE database = current_database()
			UNION ALL SELECT pubname FROM pg_publication UNION ALL SELECT evtname FROM pg_event_trigger
			UNION ALL SELECT relname || ':' || relreplident::text FROM pg_class WHERE oid >= 16384
			UNION ALL SELECT proname FROM pg_proc WHERE oid >= 16384 ORDER BY 1`)
	case p.Source.Engine.IsMySQL():
		return p.Source.Text(p, "SHOW TABLES")
	default:
		return p.Source.Text(p, "SELECT name FROM sqlite_master ORDER BY name")
	}
}

// expectRefusal checks that a first start fails with the phrases, and leaves the source as it was.
func (p *pair) expectRefusal(phrases ...string) {
	p.Helper()
	p.expectFailure(1, nil, phrases...)
}

func (p *pair) expectFailure(code int, flags []string, phrases ...string) {
	p.Helper()
	before := p.footprint()
	p.Once(flags...).Expect(p, code, phrases...)
	if after := p.footprint(); after != before {
		p.Errorf("a refused start changed the source\nfrom: %s\n  to: %s", before, after)
	}
}

func TestWrongAddressesAreExplainedAndLeaveNothingBehind(t *testing.T) {
	inDirections(t, []direction{{pg, pg}, {my, ma}, {ma, my}, {li, li}}, func(p *pair) {
		p.Source.Exec(p, kvRows+"CREATE TABLE keyless (v int)")
		type mistake struct {
			url     string
			code    int
			phrases []string
		}
		mistakes := func(db *testdb.Database) []mistake {
			if db.Engine == li {
				text := filepath.Join(p.TempDir(), "notes.txt")
				testdb.Must(p, os.WriteFile(text, []byte(strings.Repeat("not a database\n", 100)), 0o600))
				return []mistake{
					{db.Name, 2, []string{"sqlite:PATH"}},
					{"sqlite:" + text, 1, []string{"not a SQLite database", "check the path"}},
					{"sqlite:" + filepath.Join(p.TempDir(), "absent", "x.db"), 1, []string{"x.db", "check"}},
				}
			}
			down := testdb.NewProxy(p, db.Server.Addr)
			down.Cut()
			return []mistake{
				{"x" + db.URL, 2, []string{"postgres://", "mysql://"}},
				{db.URLAs(testdb.User, testdb.Password+"x"), 1, []string{testdb.User, "password"}},
				{db.URL + "_absent", 1, []string{db.Name + "_absent", "database"}},
				{db.URLVia(down), 1, []string{down.Addr, "host and port"}},
			}
		}
		for _, side := range []struct {
			url *string
			db  *testdb.Database
		}{{&p.From, p.Source}, {&p.To, p.Target}} {
			for _, m := range mistakes(side.db) {
				*side.url = m.url
				p.expectFailure(m.code, nil, m.phrases...)
			}
			*side.url = side.db.URL
		}
		p.To = p.From
		p.expectRefusal("is the source", "another database")
		p.To = p.Target.URL
		p.expectFailure(2, []string{"--tables", "keyless,kw"}, `"kw"`, `did you mean "kv"`)
		p.CatchUp()
	})
}

func TestWrongWALLevelIsNamedWithItsRemedy(t *testing.T) {
	t.Parallel()
	p := onOwnServer(t, pg, map[string]string{"wal_level": "replica"})
	p.expectRefusal("wal_level", "logical", "restart")
	p.CatchUp("--copy-only")
}

func TestMissingBinaryLogIsNamedWithItsRemedy(t *testing.T) {
	t.Parallel()
	onOwnServer(t, ma, map[string]string{"skip-log-bin": ""}).expectRefusal("log_bin", "log-bin", "restart")
}

func TestMissingPrivilegesOnPostgresAreNamedWithTheirRemedy(t *testing.T) {
	t.Parallel()
	p := newPair(t, pg, pg)
	p.Source.Exec(t, kvRows+"CREATE TABLE keyless (v int)")
	var reader, writer string
	reader, p.From = ordinaryUser(t, p.Source)
	for _, c := range []struct{ words, remedy string }{
		{"GRANT CREATE ON DATABASE", "GRANT CREATE ON DATABASE " + p.Source.Name + " TO @"},
		{"REPLICATION", "ALTER ROLE @ REPLICATION"},
		{"GRANT SELECT", "GRANT SELECT ON kv, keyless TO @"},
		{"OWNER TO", "ALTER TABLE kv OWNER TO @; ALTER TABLE keyless OWNER TO @"},
	} {
		p.expectRefusal(reader, c.words)
		p.Source.Exec(t, prefixed(c.remedy, reader))
	}

	writer, p.To = ordinaryUser(t, p.Target)
	p.Target.Exec(t, "REVOKE CREATE ON SCHEMA public FROM "+writer)
	p.expectRefusal("CREATE")
	p.Target.Exec(t, "GRANT CREATE ON SCHEMA public TO "+writer)
	p.CatchUp()
	p.Source.Exec(t, "UPDATE kv SET v = 0; INSERT INTO keyless VALUES (1); UPDATE keyless SET v = 2")
	p.CatchUp()
}

func TestMissingPrivilegesOnMySQLAreNamedWithTheirRemedy(t *testing.T) {
	inDirections(t, []direction{{my, my}, {ma, ma}}, func(p *pair) {
		p.Source.Exec(p, kvRows)
		user := "user_" + p.Source.Name
		grant := func(privileges, on string) {
			p.Source.Exec(p, fmt.Sprintf("GRANT %s ON %s.* TO %s", privileges, on, user))
		}
		p.Source.Exec(p, fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'", user, testdb.Password))
		grant("SELECT", p.Source.Name)
		p.From = p.Source.URLAs(user, testdb.Password)
		p.expectRefusal("GRANT", "REPLICATION SLAVE")
		grant("REPLICATION SLAVE, REPLICATION CLIENT", "*")
		grant("LOCK TABLES", p.Source.Name)

		p.To = p.Target.URLAs(user, testdb.Password)
		grant("SELECT", p.Target.Name)
		p.expectRefusal("CREATE")
		grant("ALL", p.Target.Name)
		p.CatchUp()
	})
}

func TestDataDirectoryServesOneProcessAndOnePair(t *testing.T) {
	inDirections(t, everySource, func(p *pair) {
		p.Source.Exec(p, kvRows)
		process := p.Follow()
		p.expectRefusal("in use", "another data directory")
		p.Change("INSERT INTO kv VALUES (3, 30)")
		process.Stop(p)

		other := newPair(p.T, p.Source.Engine, p.Target.Engine)
		other.Source.Exec(p, kv)
		other.Node, other.To = p.Node, p.To
		other.expectRefusal("another source", "data directory")
		p.Node.Once(p, p.From, other.Target.URL).Expect(p, 1, "another target", "data directory")
		if tables, err := testnode.Tables(other.Target); err != nil || len(tables) > 0 {
			p.Errorf("the refused target has the tables %q, %v", tables, err)
		}
		p.Source.Exec(p, "INSERT INTO kv VALUES (4, 40)")
		p.CatchUp()
	})
}

func TestTeardownAndCopyOnlyLeaveTheSourceAsItWas(t *testing.T) {
	inDirections(t, everySource, func(p *pair) {
		p.Source.Exec(p, kvRows+"CREATE TABLE keyless (v int); INSERT INTO keyless VALUES (1)")
		before := p.footprint()
		p.CatchUp("--copy-only")
		copied := p.footprint()
		p.CatchUp("--existing", "replace")
		p.Node.Command(p, "teardown", p.From, "--yes").Expect(p, 0)
		if after := p.footprint(); copied != before || after != before {
			p.Errorf("the source had: %s\n after the copy: %s\n after teardown: %s", before, copied, after)
		}
	})
}
