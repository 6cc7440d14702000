package verify

import (
	"fmt"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestReadsPartitionsButNotHeirsThroughAPoolerWithOnlyTheRightToSelect(t *testing.T) {
	p := newPair(t, testdb.Postgres, testdb.Postgres)
	const schema = `CREATE TYPE mood AS ENUM ('fine');
		CREATE TABLE parts (id int PRIMARY KEY, moods mood[], n numeric) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (10); CREATE TABLE high PARTITION OF parts DEFAULT;
		CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE heir () INHERITS (parent);
		INSERT INTO parts VALUES (1, '{fine}', 1.0), (11, '{fine}', 1.0); INSERT INTO parent VALUES (1);
		GRANT SELECT ON parts, parent TO looker;`
	p.Source.Exec(t, "CREATE ROLE looker LOGIN PASSWORD 'looks';"+schema+"INSERT INTO heir VALUES (2)")
	p.Target.Exec(t, schema+"UPDATE parts SET n = 1.00 WHERE id = 11")
	result := p.Node.Command(t, "verify", p.Source.URLAs("looker", "looks"), p.Target.Pooled(t, 5).URL, "--tables", "parts,parent", "--json")
	parse(t, result.Expect(t, 1)).expect("parent", "equal").expect("parts", "differs", `changed {"id":11} n`)
}

func TestDividesATextKeyByItsOwnCollation(t *testing.T) {
	p := newPair(t, testdb.MariaDB, testdb.Postgres)
	p.Source.Exec(t, `CREATE TABLE words (word varchar(20) CHARACTER SET utf8mb4 PRIMARY KEY);
		INSERT INTO words SELECT concat(substr('aÄBb_', seq % 5 + 1, 1), seq) FROM seq_1_to_70000; ANALYZE TABLE words`)
	p.Target.Exec(t, `CREATE TABLE words (word text PRIMARY KEY);
		INSERT INTO words SELECT substr('aÄBb_', i % 5 + 1, 1) || i FROM generate_series(1, 70000) i; UPDATE words SET word = 'ä1' WHERE word = 'Ä1'`)
	p.verify(1).expect("words", "differs", `missing {"word":"Ä1"}`, `extra {"word":"ä1"}`)
}

func TestRepairsBesideAClustersActiveNode(t *testing.T) {
	p := newPair(t, testdb.Postgres, testdb.Postgres)
	p.Source.Exec(t, "CREATE TABLE t (id serial PRIMARY KEY, email text, n int); INSERT INTO t (email, n) VALUES ('a', 0), ('b', 0)")
	key := testnode.NewKey(t)
	config := func(name string) string {
		return fmt.Sprintf(`  name: %s
cluster: {bind: %q, key: %q}
groups:
  shop: {source: %q, redundancy: 0, listeners: {replica: {type: dbsync, params: {target: %q}, tables: [{name: t, mask: {email: hash}}]}}}
`, name, testdb.Ports(t), key, p.Source.URL, p.Target.URL)
	}
	active := p.Node.Run(t, config("a"))
	active.Wait(t)
	const claim = "SELECT concat(epoch, holder, token) FROM sqlsync_checkpoints"
	claimed, hashed := p.Target.Value(t, claim), p.Target.Value(t, "SELECT email FROM t WHERE id = 2")
	stop := p.churn("UPDATE t SET n = n + 1 WHERE id = 1")
	p.Target.Exec(t, "DELETE FROM t WHERE id = 2; ALTER SEQUENCE t_id_seq RESTART")

	elsewhere := testnode.New(t)
	result := elsewhere.Command(t, "verify", "-c", elsewhere.Configure(t, config("b")), "--repair", "--json", patient)
	parse(t, result.Expect(t, 0)).expect("t", "repaired", `missing {"id":2}`)
	stop()
	active.Wait(t)
	p.Target.Await(t, "SELECT concat(email, ' ', nextval('t_id_seq') > 2) FROM t WHERE id = 2", hashed+" t")
	p.Target.Await(t, claim, claimed)
}

func TestANodeThatWasCutOffDuringARepairDoublesNothing(t *testing.T) {
	p := newPair(t, testdb.SQLite, testdb.Postgres)
	p.Source.Exec(t, "CREATE TABLE bag (n integer)")
	proxy := testdb.NewProxy(t, p.Target.Server.Addr)
	stream := p.Node.Sync(t, p.Source.URL, p.Target.URLVia(proxy))
	stream.Settle(t)
	proxy.Cut()
	p.Target.Await(t, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'sqlsync writer%'", "0")
	p.Source.Exec(t, "INSERT INTO bag VALUES (1)")
	p.verify(1, "--repair").expect("bag", "differs", `missing {"n":1}`)
	proxy.Restore()
	stream.Wait(t)
	testnode.Equal(t, p.Source, p.Target)
}

func TestARowThatADamagedIndexHidesIsNotCalledEqual(t *testing.T) {
	p := newPair(t, testdb.SQLite, testdb.Postgres)
	p.Source.Exec(t, "CREATE TABLE t (id integer PRIMARY KEY)")
	p.Target.Exec(t, "CREATE TABLE t (id bigint PRIMARY KEY, own text)")
	const setReady = "UPDATE pg_index SET indisready = %t WHERE indrelid = 't'::regclass"
	p.Target.Exec(t, fmt.Sprintf(setReady, false))
	p.Target.Exec(t, "INSERT INTO t VALUES (1)")
	p.Target.Exec(t, fmt.Sprintf(setReady, true))
	p.command().Expect(t, 1, "unsettled", "check the indexes")
}
