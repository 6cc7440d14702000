package e2e

import (
	"fmt"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestCodeThatUnicodeLacksHolds(t *testing.T) {
	inDirections(t, []direction{{my, li}, {ma, ma}}, func(p *pair) {
		codes := map[string]string{"cp1251": "98", "tis620": "FF", "sjis": "8540"}
		var listeners []listener
		insert := func(way, charset string) {
			p.source.Exec(p, fmt.Sprintf("INSERT INTO %s VALUES (7, X'3F%s')", way+charset, codes[charset]))
		}
		for charset := range codes {
			for _, way := range []string{copied, stepwise} {
				listeners = append(listeners, listener{table: way + charset})
				p.source.Exec(p, fmt.Sprintf("CREATE TABLE %s (id int PRIMARY KEY, v varchar(9) CHARSET %s); INSERT INTO %[1]s VALUES (1, 'why?')", way+charset, charset))
			}
			insert(copied, charset)
		}
		process := p.run(listeners...)
		for charset := range codes {
			process.WaitStatus(p, "the copy", func(s testnode.Status) bool { return listenerOf(s, stepwise+charset).State == "running" })
			p.source.Exec(p, "INSERT INTO "+stepwise+charset+" VALUES (2, '??')")
			insert(stepwise, charset)
		}
		for charset := range codes {
			for _, way := range []string{copied, stepwise} {
				p.awaitHold(process, way+charset, way+charset, "id=7", `"v"`, "stands for no character")
			}
			p.expect("SELECT v FROM "+stepwise+charset+" ORDER BY id", "why? ??")
		}
	})
}
