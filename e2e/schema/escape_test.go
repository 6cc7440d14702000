package schema

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

const (
	maskedPeople = "{name: people, mask: {email: hash}}"
	likePeople   = " (id int PRIMARY KEY, email varchar(40), pin int, age int)"
	swapPeople   = "BEGIN; ALTER TABLE people RENAME TO tmp; ALTER TABLE staff RENAME TO people; ALTER TABLE tmp RENAME TO staff; COMMIT"
)

func TestCopiesDoNotEscapeMasks(t *testing.T) {
	for name, c := range map[string]struct {
		all                     []direction
		tables, change, mending string
	}{
		"swap": {testdb.UsualAnd([]direction{{pg, li}}, direction{li, li}, direction{ma, li}), "staff, " + maskedPeople,
			"ALTER TABLE people RENAME TO tmp; ALTER TABLE staff RENAME TO people; ALTER TABLE tmp RENAME TO staff", "{name: staff, mask: {email: hash}}, " + maskedPeople},
		"swap at once": {testdb.UsualAnd(nil, direction{ma, li}), "staff, " + maskedPeople,
			"RENAME TABLE people TO tmp, staff TO people, tmp TO staff", "{name: staff, mask: {email: hash}}, " + maskedPeople},
		"rotation": {testdb.UsualAnd([]direction{{li, li}}), `"*", ` + maskedPeople,
			"ALTER TABLE people RENAME TO old; CREATE TABLE people" + likePeople, `"*", {name: old, mask: {email: hash}}, ` + maskedPeople},
		"work table": {testdb.UsualAnd([]direction{{li, li}}, direction{ma, li}), `"*", ` + maskedPeople,
			"CREATE TABLE _people_gho" + likePeople + "; INSERT INTO _people_gho SELECT * FROM people", `"*", {name: _people_gho, mask: {email: hash}}, ` + maskedPeople},
		"column": {testdb.UsualAnd(nil, direction{ma, li}), maskedPeople,
			`ALTER TABLE people MODIFY age varchar(9); INSERT INTO people (id) VALUES (3); ALTER TABLE people RENAME COLUMN email TO address;
			ALTER TABLE people ADD email varchar(40)`, "{name: people, mask: {email: hash, address: hash}}"},
		"column into the list": {[]direction{{ma, li}}, "{name: people, columns: [id, age]}",
			`ALTER TABLE people MODIFY age varchar(9); INSERT INTO people (id) VALUES (3); ALTER TABLE people RENAME COLUMN age TO years;
			INSERT INTO people (id) VALUES (4); ALTER TABLE people RENAME COLUMN email TO age`, "{name: people, columns: [id, years]}"},
	} {
		t.Run(name, func(t *testing.T) {
			inDirections(t, c.all, func(p *pair) {
				p.Source.Exec(p, people+"CREATE TABLE staff"+likePeople)
				p.run(c.tables, "")
				p.Process.Settle(p)
				p.Process.Kill()
				p.Source.Exec(p, c.change)
				for range 2 {
					p.Process.Kill()
					p.run(c.tables, "")
					p.Process.WaitHolding(p, "people", "sqlsync reload")
					p.keepsSecrets()
				}
				p.reload(c.mending)
				p.keepsSecrets()
			})
		})
	}
}

func TestResyncClearsADoubtedCopy(t *testing.T) {
	inDirections(t, []direction{{li, li}}, func(p *pair) {
		p.Source.Exec(p, people)
		p.run(`"*", {name: people, mask: {email: hash}}`, "")
		p.Process.Settle(p)
		p.Source.Exec(p, "CREATE TABLE _people_new (id int PRIMARY KEY); INSERT INTO _people_new VALUES (1)")
		p.Process.WaitHolding(p, "_people_new")
		p.Command("listener", "resync", "g/replica").Expect(p, 0)
		p.Process.Wait(p)
		p.Equal("_people_new")
	})
}

func TestStreamsDoNotEscapeMasks(t *testing.T) {
	for name, c := range map[string]struct {
		all                               []direction
		snapshot, tables, change, suspect string
	}{
		"work table":         {[]direction{{li, li}}, "never", `"*"`, "CREATE TABLE _people_gho" + likePeople, "_people_gho"},
		"swap":               {[]direction{{pg, li}}, "never", "staff", swapPeople, "staff"},
		"swap before a copy": {testdb.UsualAnd(nil, direction{pg, li}), "initial", "staff", swapPeople, "staff"},
		"rotation":           {testdb.UsualAnd(nil, direction{ma, li}), "never", `"*"`, "RENAME TABLE people TO old, staff TO people", "old"},
	} {
		t.Run(name, func(t *testing.T) {
			inDirections(t, c.all, func(p *pair) {
				config := func(tables string) string {
					return fmt.Sprintf("groups: {g: {source: %q, listeners: {file: {type: jsonl, snapshot: %s, tables: [%s, %s], params: {path: events.jsonl}}}}}",
						p.Source.URL, c.snapshot, tables, maskedPeople)
				}
				p.Source.Exec(p, people+"CREATE TABLE staff"+likePeople)
				p.Start(config(c.tables))
				p.Process.Settle(p)
				p.Source.Exec(p, c.change)
				// PostgreSQL's rows keep their old table's name until sqlsync has noticed the swap.
				id := 2
				p.Process.WaitStatus(p, "a hold", func(s testnode.Status) bool {
					id++
					p.Source.Exec(p, fmt.Sprintf("INSERT INTO %s VALUES (%d, 'cy@secret', 1, 40)", c.suspect, id))
					return s.Trouble() != ""
				})
				p.Process.WaitHolding(p, c.suspect, "hide data")
				p.Process.Kill()
				p.Start(config(c.tables)).WaitHolding(p, c.suspect, "hide data")
				p.Node.Configure(p, config(fmt.Sprintf(`"*", {name: %s, mask: {email: hash}}`, c.suspect)))
				p.Command("reload").Expect(p, 0)
				p.Process.Wait(p)
				if heard := testnode.Read(p, p.Node.Dir, "events.jsonl"); strings.Contains(heard, "secret") || !strings.Contains(heard, fmt.Sprintf(`"id":%d,`, id)) {
					p.Fatalf("the listener heard:\n%s", heard)
				}
			})
		})
	}
}

func TestResyncForAnotherCauseDoesNotEscapeMasks(t *testing.T) {
	inDirections(t, testdb.UsualAnd([]direction{{li, li}}, direction{pg, li}), func(p *pair) {
		p.Source.Exec(p, people+"CREATE TABLE staff"+likePeople)
		p.Start(p.Config("staff, "+maskedPeople, "", "snapshot: never")).Settle(p)
		p.Source.Exec(p, swapPeople)
		p.Process.WaitHolding(p, "resync")
		p.Command("listener", "resync", "g/replica").Expect(p, 0)
		p.Process.WaitHolding(p, "staff", "hide data")
		p.keepsSecrets()
	})
}
