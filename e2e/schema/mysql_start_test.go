package schema

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

// It logs the time from the start until capture runs, and until all tables are copied.
func TestManyTablesStartAndMigrate(t *testing.T) {
	count := testdb.UsualOr(3, 1000)
	for _, d := range testdb.UsualAnd([]direction{{li, li}}, direction{ma, li}, direction{my, li}) {
		t.Run(string(d.From()), func(t *testing.T) {
			p := newPair(t, d.From(), d.To())
			each := func(tables int, statements string) {
				var all strings.Builder
				for i := range tables {
					all.WriteString(strings.ReplaceAll(statements, "$", fmt.Sprint(i)))
				}
				p.Source.Exec(p, "BEGIN;"+all.String()+"COMMIT")
			}
			each(count, "CREATE TABLE t$ (id int PRIMARY KEY, name varchar(20), a int, b int); INSERT INTO t$ VALUES (1, 'one', 2, 3);")
			for _, start := range []string{"first start", "restart"} {
				began := time.Now()
				p.Sync()
				p.Process.WaitStatus(p, "capture", func(s testnode.Status) bool { return len(s.Groups) > 0 && s.Groups[0].Source.Connection == "alive" })
				capturing := time.Since(began)
				p.Process.Wait(p)
				t.Logf("%s: capturing after %v, caught up after %v", start, capturing, time.Since(began))
				p.Process.Stop(p)
			}
			each(3, "ALTER TABLE t$ ADD c int DEFAULT 4;")
			p.expectNoCopy(p.Node.Once(p, p.Source.URL, p.Target.URL).Expect(p, 0).Stderr)
			p.Equal("t0", "t2", fmt.Sprint("t", count-1))
		})
	}
}
