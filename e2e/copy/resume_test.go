package copy

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testload"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

// keyCase is a key, with SQL that gives it for a number @.
type keyCase struct {
	direction
	name, columns, key, value string
}

func TestCopyGoesOnWithAnyKey(t *testing.T) {
	t.Parallel()
	for _, c := range testdb.UsualAnd([]keyCase{
		{direction{pg, pg}, "uuid", "a uuid", "a", "md5((@)::text)::uuid"},
		{direction{pg, ma}, "composite", `a varchar(40) COLLATE "und-x-icu", b int`, "a, b", "'é''' || (@ % 7), @"},
		{direction{ma, ma}, "blind to case", "a varchar(40) COLLATE utf8mb4_general_ci", "a", "CONCAT(IF(@ % 2, 'a', 'B'), '\\\\', @)"},
		{direction{ma, pg}, "enum and binary", "a enum('z', 'm', 'a'), b binary(16)", "a, b", "ELT(1 + @ % 3, 'z', 'm', 'a'), UNHEX(MD5(@))"},
		{direction{li, pg}, "text and integer", "a text NOT NULL COLLATE NOCASE, b int NOT NULL", "a, b", "iif(@ % 2, 'a', 'B'), @"},
	},
		keyCase{direction{pg, my}, "integer", "a bigint", "a", "@"},
		keyCase{direction{pg, pg}, "binary", "a bytea", "a", "decode(md5((@)::text), 'hex')"},
		keyCase{direction{my, my}, "time and decimal", "a datetime(3), b decimal(9,2)", "a, b", "'2020-01-01' + INTERVAL @ % 5 DAY, @ / 4"},
		keyCase{direction{my, pg}, "blind to accents", "a varchar(40)", "a", "CONCAT(IF(@ % 2, 'é', 'F'), @)"},
		keyCase{direction{li, ma}, "rowid", "a integer", "a", "@"},
	) {
		t.Run(fmt.Sprintf("%s from %s to %s", c.name, c.From(), c.To()), func(t *testing.T) {
			t.Parallel()
			p := newPair(t, c.From(), c.To())
			value := func(number string) string { return strings.ReplaceAll(c.value, "@", number) }
			insert := func(from string) string {
				return fmt.Sprintf("INSERT INTO t SELECT %s, g, g, %s FROM %s;", value("g"), padding, from)
			}
			p.Source.Exec(t, fmt.Sprintf("CREATE TABLE t (%s, n int, u int UNIQUE, pad text, PRIMARY KEY (%s));", c.columns, c.key)+insert(p.Source.Series(1, rows)))
			p.interrupt()
			loaded, _ := strconv.Atoi(p.Target.Value(t, "SELECT count(*) FROM t"))

			// Keys and unique values move both ways between what is loaded and what is not.
			early, late := p.Target.Rows(t, "SELECT n FROM t ORDER BY n LIMIT 40"), 0
			var changes []string
			for i, row := range early {
				for late++; p.Target.Value(t, fmt.Sprint("SELECT count(*) FROM t WHERE n = ", rows-late)) != "0"; {
					late++
				}
				from, to := row[0], fmt.Sprint(rows-late)
				if i%2 == 1 {
					from, to = to, from
				}
				changes = append(changes, "DELETE FROM t WHERE n = "+to)
				switch i / 2 % 3 {
				case 0:
					changes = append(changes, fmt.Sprintf("UPDATE t SET u = %s WHERE n = %s", to, from))
				case 1:
					changes = append(changes, fmt.Sprintf("UPDATE t SET %s WHERE n = %s", assign(c.key, value(to)), from))
				default:
					changes = append(changes, fmt.Sprintf("INSERT INTO t VALUES (%s, %s, %[2]s, 'new')", value(to), to))
				}
			}
			p.Source.Exec(t, strings.Join(changes, ";"))
			p.runUntilEqual()
			p.expectLog(wentOn, true)
			p.expectNoLeftovers()
			status := p.Process.Status(t).Listener()
			if copied := status.Tables[0].Copied; loaded == 0 || copied > rows-loaded+2*len(early) || status.Copy.Rows < rows-len(early) || status.Conflicts > 0 {
				t.Errorf("after %d rows it copied %d more, and shows %+v", loaded, copied, status)
			}
		})
	}
}

// assign pairs a key's one or two columns with their values.
func assign(key, values string) string {
	depth := 0
	for i, c := range values {
		if depth += strings.Count(string(c), "(") - strings.Count(string(c), ")"); c == ',' && depth == 0 {
			return "a = " + values[:i] + ", b = " + values[i+1:]
		}
	}
	return key + " = " + values
}

func TestWhatHappensInBetweenDecidesWhetherACopyGoesOn(t *testing.T) {
	t.Parallel()
	const parents = `CREATE TABLE up (id int PRIMARY KEY); INSERT INTO up VALUES (1), (2), (3); UPDATE kv SET v = 1 + id % 3;
		ALTER TABLE kv ADD FOREIGN KEY (v) REFERENCES up (id) ON DELETE CASCADE ON UPDATE CASCADE`
	type interlude struct {
		direction
		name, before, between string
		goesOn                bool
	}
	for _, c := range testdb.UsualAnd([]interlude{
		{direction{pg, pg}, "values that are not sent", "ALTER TABLE kv ALTER pad SET STORAGE EXTERNAL; UPDATE kv SET pad = pad || id",
			"DELETE FROM kv WHERE id = 1500; UPDATE kv SET id = 1500 WHERE id = 1; UPDATE kv SET id = 1 WHERE id = 1499; UPDATE kv SET v = 0 WHERE id = 2", true},
		{direction{pg, pg}, "a skipped transaction", "SELECT 1",
			"BEGIN; SELECT pg_logical_emit_message(true, 'sqlsync_skip', ''); UPDATE kv SET v = v WHERE id IN (1, 1400); COMMIT", true},
		{direction{pg, pg}, "a rewrite", "SELECT 1", "DELETE FROM kv WHERE id < 100; VACUUM FULL kv", false},
		{direction{li, pg}, "a new column", "SELECT 1", "ALTER TABLE kv ADD w int DEFAULT 7", false},
		{direction{ma, pg}, "a truncate", "SELECT 1", "TRUNCATE kv; INSERT INTO kv VALUES (2000, 1, '')", false},
		{direction{ma, pg}, "a cascading delete", parents, "DELETE FROM up WHERE id = 2; INSERT INTO up VALUES (2); UPDATE kv SET v = 2 WHERE id = 3", true},
		{direction{ma, ma}, "a cascading update", parents, "UPDATE up SET id = 9 WHERE id = 2", false},
	}, interlude{direction{my, my}, "a cascading delete on MySQL", parents, "DELETE FROM up WHERE id = 2", true}) {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			p := newPair(t, c.From(), c.To())
			p.fillKV()
			p.Source.Exec(t, c.before)
			p.interrupt()
			between, vacuum, vacuums := strings.Cut(c.between, "VACUUM")
			if p.Source.Exec(t, between); vacuums {
				p.Source.Exec(t, "VACUUM"+vacuum)
			}
			p.runUntilEqual()
			p.expectLog(wentOn, c.goesOn)
			p.expectLog(beganAgain, !c.goesOn)
		})
	}
}

func TestLargeHeapWithSomeRowsFarLargerThanTheirBlocks(t *testing.T) {
	t.Parallel()
	p := newPair(t, pg, pg)
	p.Source.Exec(t, `CREATE TABLE kv (id int PRIMARY KEY, pad text) WITH (fillfactor = 10);
		INSERT INTO kv SELECT g, CASE WHEN g BETWEEN 2400 AND 2450 THEN repeat('x', 100000) ELSE E'\\M' || repeat('y', 700) END FROM generate_series(1, 2600) g`)
	p.interrupt()
	p.Source.Exec(t, "DELETE FROM kv WHERE id IN (1, 2600)")
	p.runUntilEqual()
	p.expectLog(wentOn, true)
}

func TestKeylessTableBeginsAgain(t *testing.T) {
	t.Parallel()
	p := newPair(t, li, pg)
	p.Source.Exec(t, "CREATE TABLE log (v int, pad text); INSERT INTO log SELECT g % 9, "+padding+" FROM "+p.Source.Series(1, rows))
	p.interrupt()
	p.runUntilEqual()
	p.expectLog(wentOn, false)
}

func TestResumedCopyHonoursOptions(t *testing.T) {
	t.Parallel()
	p := newPair(t, li, pg)
	p.fillKV()
	p.tables = `{name: kv, rename: shown, where: "v > 0"}`
	p.interrupt()
	p.Source.Exec(t, "UPDATE kv SET v = 0 WHERE id IN (1, 1500); UPDATE kv SET v = 9999 WHERE id = 2")
	p.run("")
	p.Process.Settle(t)
	p.expectLog(wentOn, true)
	p.Expect("SELECT count(*) || ' ' || sum(v) FROM shown", p.Source.Value(t, "SELECT count(*) || ' ' || sum(v) FROM kv WHERE v > 0"))
}

func TestCopyThatIsKilledFiveTimesUnderWritesCopiesLittleTwice(t *testing.T) {
	inDirections(t, testdb.UsualAnd([]direction{{pg, pg}}, direction{ma, pg}, direction{li, li}), func(p *pair) {
		accounts, rate := 200_000, "2MB/s"
		if testdb.Full() {
			accounts, rate = 1_000_000, "20MB/s"
			if p.Source.Engine == pg {
				accounts, rate = 10_000_000, "40MB/s"
			}
		}
		p.To = p.Target.URL
		load := testload.NewBank(p, p.Source, accounts).Start(p, 100)
		copied, resumed := 0, 0
		tally := func() {
			for _, table := range p.Process.Status(p).Listener().Tables {
				copied += table.Copied
			}
			resumed += min(strings.Count(p.Process.Log(), wentOn), 1)
		}
		for kill := 1; kill <= 5; kill++ {
			p.run(rate)
			p.Process.WaitStatus(p, "a further part of the copy", func(s testnode.Status) bool {
				if len(s.Groups) == 0 || len(s.Groups[0].Listeners) == 0 {
					return false
				}
				l := s.Listener()
				return l.DeliveredEvents > 0 && (l.Copy.Rows >= kill*accounts/8 || l.State == "running")
			})
			tally()
			p.Process.Kill()
			load.Advance(p)
		}
		p.run("")
		p.Process.Settle(p)
		load.Stop(p)
		p.Process.Settle(p)
		tally()
		if p.Target.Engine == pg {
			// The server also counts the rows of chunks that a kill rolled back.
			p.Process.Stop(p)
			inserted, _ := strconv.Atoi(p.Target.Value(p, "SELECT n_tup_ins FROM pg_stat_user_tables WHERE relname = 'pgbench_accounts'"))
			copied = max(copied, inserted)
		}
		p.Logf("copied %d rows of %d, and went on %d times", copied, accounts, resumed)
		// On a slow machine the last kills can come after the copy's end.
		if copied >= accounts*13/10 || resumed < 2 {
			p.Errorf("copied %d rows of %d, and went on %d times", copied, accounts, resumed)
		}
		if p.Source.Engine != pg {
			p.Equal()
			return
		}
		// So many rows are compared faster by the server.
		const digest = "SELECT count(*) || ' ' || sum(hashtextextended(a::text, 0)) FROM pgbench_accounts a"
		if want, got := p.Source.Value(p, digest), p.Target.Value(p, digest); got != want {
			p.Errorf("the accounts' count and sum of hashes are %s, and on the source %s", got, want)
		}
		p.Equal("pgbench_branches", "pgbench_tellers", "pgbench_history")
	})
}
