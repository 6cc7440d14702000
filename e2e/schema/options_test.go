package schema

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

const people = `CREATE TABLE people (id int PRIMARY KEY, email varchar(40), pin int, age int);
	INSERT INTO people VALUES (1, 'ann@secret', 1234, 30), (2, 'bob@secret', 4321, 10);`

func sources() []direction {
	return testdb.UsualAnd([]direction{{li, li}, {pg, li}}, direction{ma, li}, direction{my, pg})
}

// keepsSecrets fails if any table of the target shows an address.
func (p *pair) keepsSecrets() {
	p.Helper()
	names, err := testnode.Tables(p.Target)
	for _, name := range names {
		if rows := fmt.Sprint(p.Target.Rows(p, "SELECT * FROM "+name)); err != nil || strings.Contains(rows, "secret") {
			p.Fatalf("table %s shows %s: %v", name, rows, err)
		}
	}
}

func (p *pair) reload(tables string) {
	p.Helper()
	p.Node.Configure(p, p.Config(tables, "", ""))
	p.Command("reload").Expect(p, 0)
	p.Process.Wait(p)
}

func TestOptionsOutlastChanges(t *testing.T) {
	inDirections(t, sources(), func(p *pair) {
		p.Source.Exec(p, people)
		p.run(`{name: people, rename: folk, where: "age > 18", exclude: [pin], mask: {email: redact}, rename_columns: {age: years}}`, "")
		p.Process.Settle(p)
		p.withoutCopy(func() {
			p.Source.Exec(p, "ALTER TABLE people ADD town varchar(9) DEFAULT 'Oslo'; INSERT INTO people VALUES (3, 'cy@secret', 1, 40, 'Rome')")
			p.Process.Settle(p)
			p.Source.Exec(p, "ALTER TABLE people RENAME COLUMN town TO city; UPDATE people SET age = 20 WHERE id = 2")
			p.Process.Settle(p)
		})
		p.Expect("SELECT id, years, city FROM folk ORDER BY id", "1,30,Oslo 2,20,Oslo 3,40,Rome")
		p.keepsSecrets()
	})
}

func TestRenamedMaskedColumnHolds(t *testing.T) {
	inDirections(t, sources(), func(p *pair) {
		p.Source.Exec(p, people)
		p.run("{name: people, mask: {email: hash}}", "")
		p.Process.Settle(p)
		p.Source.Exec(p, "ALTER TABLE people RENAME COLUMN email TO address")
		p.Process.WaitHolding(p, `"email"`, `"address"`)
		p.Source.Exec(p, "ALTER TABLE people ADD email varchar(40); INSERT INTO people (id, address) VALUES (3, 'cy@secret')")
		p.Process.WaitHolding(p, `"email"`, `"address"`)
		p.keepsSecrets()
		p.reload("{name: people, mask: {email: hash, address: hash}}")
		p.Expect("SELECT count(address) FROM people", "3")
		p.keepsSecrets()

		p.Source.Exec(p, "ALTER TABLE people DROP COLUMN email")
		p.Process.WaitHolding(p, `no column "email"`)
	})
}

func TestRenamedTableDoesNotEscapeItsMask(t *testing.T) {
	inDirections(t, sources(), func(p *pair) {
		p.Source.Exec(p, people+kvRows)
		p.run(`"*", {name: people, mask: {email: hash}}`, "")
		p.Process.Settle(p)
		p.Source.Exec(p, "ALTER TABLE people RENAME TO members; INSERT INTO members VALUES (3, 'cy@secret', 1, 40)")
		p.Process.WaitHolding(p, "people", "hide data")
		p.Process.Kill()
		p.run(`"*", {name: people, mask: {email: hash}}`, "")
		p.Process.WaitHolding(p, "people", "hide data")
		p.keepsSecrets()
		p.reload(`"*", {name: members, mask: {email: hash}}`)
		p.Expect("SELECT count(email) FROM members", "3")
		p.keepsSecrets()
	})
}

func TestOtherListenersHearOfChanges(t *testing.T) {
	inDirections(t, sources(), func(p *pair) {
		p.Source.Exec(p, kvRows)
		p.Start(fmt.Sprintf("groups:\n  g:\n    source: %q\n    listeners:\n      file: {type: jsonl, tables: [\"*\"], params: {path: events.jsonl}}\n", p.Source.URL))
		for _, change := range []string{"", "ALTER TABLE kv ADD w int DEFAULT 7", "ALTER TABLE kv RENAME TO pairs", "DELETE FROM pairs WHERE id = 1", "DROP TABLE pairs"} {
			if change != "" {
				p.Source.Exec(p, change)
			}
			p.Process.Settle(p)
		}
		data, err := os.ReadFile(filepath.Join(p.Node.Dir, "events.jsonl"))
		testdb.Must(p, err)
		var got []string
		for line := range strings.Lines(string(data)) {
			var e struct {
				Op     string
				Source struct{ Table string }
				Change struct {
					Table   string
					Added   map[string]int
					Dropped bool
				}
			}
			testdb.Must(p, json.Unmarshal([]byte(line), &e))
			switch c := e.Change; {
			case e.Op != "s":
				got = append(got, e.Op+" "+e.Source.Table)
			case len(c.Added) > 0:
				got = append(got, fmt.Sprint("added ", c.Added))
			case c.Dropped:
				got = append(got, "dropped "+e.Source.Table)
			case c.Table != e.Source.Table:
				got = append(got, "renamed to "+c.Table)
			}
		}
		if got, want := strings.Join(got, ", "), "r kv, r kv, added map[w:7], renamed to pairs, d pairs, dropped pairs"; got != want {
			p.Fatalf("got %s, want %s", got, want)
		}
	})
}
