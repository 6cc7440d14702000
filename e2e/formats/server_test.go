package formats

import (
	"fmt"
	"os"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

// A server's log is too large to keep, so these sets hold what was queued from one, and cannot go on.

// recordServer queues changes, each of which makes one event.
func (s *site) recordServer(engine testdb.Engine, schema string, changes ...string) (source *testdb.Database) {
	source = testdb.New(s, engine)
	source.Exec(s, schema)
	s.configure(fmt.Sprintf("groups:\n  g:\n    source: %q\n    listeners:\n      journal: {type: jsonl, params: {path: journal.jsonl}}\n", source.URL))
	s.run().Wait(s)
	s.listeners("stop", "journal")
	for i, change := range changes {
		source.Exec(s, change)
		s.awaitQueued(i + 1)
	}
	s.end()
	testdb.Must(s, os.Remove(s.path(configFile)))
	return source
}

func TestGoldenPostgresQueue(t *testing.T) {
	checkSite(t, "postgres", func(s *site) {
		source := s.recordServer(testdb.Postgres, `
			CREATE TYPE mood AS ENUM ('calm', 'wild');
			CREATE TABLE kinds (id bigint PRIMARY KEY, flag bool, single real, wide float8, amount numeric(12, 3), name varchar(20), data bytea,
				day date, clock time(3), stamp timestamp, instant timestamptz, span interval, token uuid, document jsonb, bits varbit,
				mood mood, numbers int[], address inet, body text);
			ALTER TABLE kinds ALTER body SET STORAGE EXTERNAL;
			CREATE TABLE parts (n int) PARTITION BY RANGE (n); CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (10)`,
			`INSERT INTO kinds VALUES (1, true, 0.1, 'NaN', -1.5, 'é', '\x00ff', '0044-03-15 BC', '23:59:59.5', 'infinity', '2027-01-02 03:04:05.678901+01',
				'1 month 2 days 03:04', '123e4567-e89b-12d3-a456-426614174000', '{"a": [1]}', '101', 'wild', '{1,NULL}', '192.0.2.0/24', repeat('x', 9000))`,
			"UPDATE kinds SET id = 2, name = NULL",
			"INSERT INTO parts VALUES (1)",
			"ALTER TABLE kinds ADD late int DEFAULT 7",
			"DELETE FROM kinds",
			"TRUNCATE kinds")
		testnode.Write(s, s.dir, "publication.json", source.Value(s, "SELECT obj_description(oid, 'pg_publication') FROM pg_publication"))
	}, (*site).noteQueue)
}

func TestGoldenMySQLQueues(t *testing.T) {
	t.Parallel()
	for _, engine := range []testdb.Engine{testdb.MySQL, testdb.MariaDB} {
		t.Run(string(engine), func(t *testing.T) {
			checkSite(t, string(engine), func(s *site) {
				s.recordServer(engine, `
					CREATE TABLE kinds (id bigint unsigned PRIMARY KEY, flag tinyint(1), single float, wide double, amount decimal(12, 3),
						name varchar(20) CHARACTER SET latin1, data varbinary(9), day date, clock time(3), stamp datetime(6), instant timestamp NULL,
						era year, document json, bits bit(3), mood enum('calm', 'wild'), moods set('calm', 'wild'), place point, body text)`,
					`SET time_zone = '+00:00'; INSERT INTO kinds VALUES (18446744073709551615, 1, 0.1, 1e300, -1.5, 'é', x'00ff', '1000-01-01', '-838:59:58.5',
						'2027-01-02 03:04:05.678901', '2027-01-02 03:04:05', 2027, '{"a": [1]}', b'101', 'wild', 'calm,wild', Point(1, 2), '')`,
					"UPDATE kinds SET id = 2, name = NULL",
					"ALTER TABLE kinds ADD late int DEFAULT 7",
					"DELETE FROM kinds",
					"TRUNCATE kinds")
			}, (*site).noteQueue)
		})
	}
}
