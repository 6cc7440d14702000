package copy

import (
	"strings"
	"testing"
)

// A table with an array is loaded in COPY's binary format only if its rows are packed, which the
// target can tell by the statement.
const isPacked = "(current_query() LIKE '%binary%')"

func TestPackedRowsKeepTheirValues(t *testing.T) {
	t.Parallel()
	p := newPair(t, pg, pg)
	const columns = `b boolean, i smallint, f real, d float8, n numeric, c char(3), v varchar(9), y bytea, x varbit, day date, clock time,
		at timestamp(3), instant timestamptz, u uuid, j json, jb jsonb, m mood, s short, a numeric[], w text[]`
	const types = "CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN short AS varchar(2);"
	p.Source.Exec(t, types+"CREATE TABLE keyless ("+columns+`); INSERT INTO keyless VALUES
		(true, -32768, '-0', 'NaN', '1.500', 'a', e'\t\\N\n', '\x00ff', '101', '4713-01-01 BC', '24:00', 'infinity', '294276-12-31 23:59:59.999999+00',
			gen_random_uuid(), '{"a":  1, "a": 2}', '{"n": 1.10}', 'glad', 'é', '[0:1]={NaN,1e-30}', '{{NULL,""},{"NULL",🙂}}'),
		(false, 0, '1e-45', '-Infinity', 'Infinity', '', '', '', '', '-infinity', '00:00', '0001-01-01 BC', 'epoch', NULL, 'null', 'null', 'sad', '', '{}', '{}');
		INSERT INTO keyless DEFAULT VALUES;
		CREATE TABLE keyed AS SELECT row_number() OVER () AS id, * FROM keyless; ALTER TABLE keyed ADD PRIMARY KEY (id);
		CREATE TABLE wider (id int PRIMARY KEY, a int[]); INSERT INTO wider VALUES (1, '{2}');
		CREATE TABLE opaque (i interval, m mood[]); INSERT INTO opaque VALUES ('1 day', '{sad}')`)
	const witness = ", packed boolean DEFAULT " + isPacked + ");"
	p.Target.Exec(t, types+"CREATE TABLE keyless ("+columns+witness+"CREATE TABLE keyed ("+columns+", id bigint PRIMARY KEY"+witness+
		"CREATE TABLE wider (id bigint PRIMARY KEY, a int[]"+witness+"CREATE TABLE opaque (i interval, m mood[]"+witness)
	p.Node.Once(t, p.Source.URL, p.To).Expect(t, 0)
	for table, want := range map[string]string{"keyless": "true", "keyed": "true", "wider": "false", "opaque": "false"} {
		p.Expect("SELECT string_agg(DISTINCT packed::text, ' ') FROM "+table, want)
		p.Target.Exec(t, "ALTER TABLE "+table+" DROP packed")
	}
	p.Equal()
}

func TestRefusedPackedRowsComeAgainAsEvents(t *testing.T) {
	t.Parallel()
	p := newPair(t, pg, pg)
	p.Source.Exec(t, "CREATE TABLE keyless AS SELECT g AS id, ARRAY[g] AS a, "+padding+" AS pad FROM "+p.Source.Series(1, rows))
	p.fillKV()
	p.Target.Exec(t, "CREATE TABLE keyless (id int, a int[], pad text, CHECK (id <> 900 OR NOT "+isPacked+"));"+
		"CREATE TABLE kv (id int PRIMARY KEY, v int CONSTRAINT unlucky CHECK (v <> 900), pad text)")
	p.run("")
	p.Process.WaitHolding(t, "key (id=900)", "unlucky")
	p.Target.Exec(t, "ALTER TABLE kv DROP CONSTRAINT unlucky")
	p.Process.Wait(t)
	p.Equal()
}

func TestOneRefusalAmongManyTablesCostsTheOthersNothing(t *testing.T) {
	t.Parallel()
	p := newPair(t, pg, pg)
	p.Source.Exec(t, `CREATE FUNCTION twice(int) RETURNS int IMMUTABLE RETURN $1 * 2;
		DO $$ BEGIN FOR i IN 1..30 LOOP
			EXECUTE format('CREATE TABLE t%s (id int PRIMARY KEY, v int UNIQUE DEFAULT 7); INSERT INTO t%1$s VALUES (1)', i);
		END LOOP; END $$;
		ALTER TABLE t1 ALTER v SET DEFAULT twice(1); CREATE INDEX doubled ON t2 (twice(v))`)
	p.Target.Exec(t, "CREATE SEQUENCE t3_pkey")
	p.runUntilEqual()
	p.expectLog("doubled", true)
	p.Expect("SELECT count(*) FROM pg_constraint WHERE contype IN ('p', 'u') AND conrelid::regclass::text ~ '^t[0-9]'", "60")
	p.Expect("SELECT count(*) FROM pg_attrdef WHERE adrelid::regclass::text ~ '^t[0-9]'", "29")
}

func TestATableIsCreatedAfterTheOneWhoseRowsItHolds(t *testing.T) {
	t.Parallel()
	p := newPair(t, pg, pg)
	// Only c needs something new, and so is made alone.
	p.Source.Exec(t, `CREATE TYPE mood AS ENUM ('sad', 'glad');
		CREATE TABLE a (id int PRIMARY KEY);
		CREATE TABLE b (id int PRIMARY KEY);
		CREATE TABLE c (id int PRIMARY KEY, whole b, m mood);
		INSERT INTO c VALUES (1, ROW(2), 'glad')`)
	if log := p.CatchUp().Stderr; strings.Contains(log, "does not exist") {
		t.Errorf("the target refused a table:\n%s", log)
	}
}
