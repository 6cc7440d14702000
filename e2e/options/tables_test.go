package options

import (
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestARowThatLeavesAFilterIsDeletedAndOneThatEntersArrivesWhole(t *testing.T) {
	inDirections(t, func(t *testing.T, g *group) {
		// PostgreSQL keeps so large a value apart, and does not log it in a new row unless it changes.
		var note string
		for range 400 {
			note += rand.Text()
		}
		g.Source.Exec(t, `
			CREATE TABLE orders (id bigint PRIMARY KEY, status varchar(10), note text);
			CREATE TABLE items (id int PRIMARY KEY, order_id bigint, FOREIGN KEY (order_id) REFERENCES orders (id));
			INSERT INTO orders VALUES (1, 'paid', 'a'), (2, 'open', '`+note+`'), (3, NULL, 'c'), (9007199254740993, 'paid', 'd');
			INSERT INTO items VALUES (1, 3)`)
		g.start(`tables: [{name: orders, where: 'status != "open" and id != 9007199254740993'}, items]`)
		g.Process.Settle(t)
		g.read = 2

		g.change(`UPDATE orders SET status = 'open' WHERE id = 1; UPDATE orders SET status = 'paid' WHERE id = 2; UPDATE orders SET note = 'x' WHERE id = 3;
			INSERT INTO orders VALUES (9007199254740992, 'paid', 'e'), (5, 'open', 'f'); DELETE FROM orders WHERE id = 5; UPDATE orders SET status = 'sent' WHERE id = 2`)
		events := g.expect("d orders 1", "c orders 2", "c orders 9007199254740992", "u orders 2")
		if string(events[1].After["note"]) != `"`+note+`"` {
			t.Errorf("the row that entered has the note %.20s", events[1].After["note"])
		}
		g.alike("SELECT * FROM orders WHERE status <> 'open' AND id <> 9007199254740993 ORDER BY id", "SELECT * FROM orders ORDER BY id")
		g.alike("SELECT * FROM items", "SELECT * FROM items")

		g.reload(`tables: [{name: orders, where: 'id < 3'}, items]`)
		g.Process.Settle(t)
		g.alike("SELECT * FROM orders WHERE id < 3 ORDER BY id", "SELECT * FROM orders ORDER BY id")
		if conflicts := g.Process.Status(t).Listener().Conflicts; conflicts != 0 {
			t.Errorf("there were %d conflicts", conflicts)
		}
	})
}

func TestMasksAndRenamesAreAlikeOnCopyAndStream(t *testing.T) {
	inDirections(t, func(t *testing.T, g *group) {
		g.Source.Exec(t, `
			CREATE TABLE users (card varchar(20), email varchar(40) PRIMARY KEY CHECK (email LIKE '%@%'), n int CHECK (n > 0), pin int, twice int GENERATED ALWAYS AS (n * 2) STORED);
			CREATE INDEX by_card ON users (card);
			CREATE INDEX by_n ON users (n);
			INSERT INTO users (card, email, n, pin) VALUES ('4111', 'a@example.com', 1, 1234), ('4112', 'b@example.com', 2, NULL)`)
		const options = `tables: [{name: users, exclude: [card], mask: {email: hash, pin: redact}, rename: people, rename_columns: {n: id}}]`
		g.start(options)
		g.Process.Settle(t)
		copied := g.expect("r people 1", "r people 2")
		g.Process.Stop(t)
		g.start(options)
		g.Process.Settle(t)
		g.change(`UPDATE users SET n = 3 WHERE n = 1; UPDATE users SET email = 'c@example.com' WHERE n = 2`)
		streamed := g.expect("u people 3", "u people 2")

		if was, is := string(copied[0].After["email"]), string(streamed[0].After["email"]); was != is || len(was) != 34 || copied[0].ID == copied[1].ID {
			t.Errorf("the email was %s and is %s, and the ids are %s and %s", was, is, copied[0].ID, copied[1].ID)
		}
		for _, e := range slices.Concat(copied, streamed) {
			if delete(e.After, "twice"); !slices.Equal(slices.Sorted(maps.Keys(e.After)), []string{"email", "id", "pin"}) || strings.Contains(fmt.Sprintf("%s", e), "example.com") {
				t.Errorf("an event is %s", e)
			}
		}
		want := fmt.Sprintf(`[[%s "2" "4" "-"] [%s "3" "6" "***"]]`, streamed[1].After["email"], streamed[0].After["email"])
		if got := fmt.Sprintf("%q", g.Target.Rows(t, "SELECT email, id, twice, coalesce(pin, '-') FROM people ORDER BY id")); got != want {
			t.Errorf("the target has %s, want %s", got, want)
		}

		// An update that finds no row on the target mends it.
		g.Target.Exec(t, "DELETE FROM people")
		g.change("UPDATE users SET n = n + 10")
		g.alike("SELECT n FROM users ORDER BY n", "SELECT id FROM people ORDER BY id")
	})
}

func TestOptionsThatDoNotFitHoldAndNothingIsLost(t *testing.T) {
	t.Parallel()
	g := newGroup(t, testdb.Postgres, testdb.SQLite, `
		CREATE TABLE users (id int PRIMARY KEY, card text, words tsvector GENERATED ALWAYS AS (to_tsvector('simple', card)) STORED);
		INSERT INTO users VALUES (1, '4111')`)
	g.Node.Command(t, "run", "-c", g.Node.Configure(t, g.config(`tables: [{name: users, where: "id = 1"}]`))).Expect(t, 2, "sqlsync.yaml:7", "where", "character 4")

	const hidden = `tables: [{name: users, exclude: [card, words]}]`
	g.start(hidden)
	g.Process.Settle(t)
	g.Process.Stop(t)
	g.start(hidden)
	g.Process.Settle(t)
	g.change("INSERT INTO users VALUES (2, '4112')")
	g.Source.Exec(t, "ALTER TABLE users RENAME card TO pan; INSERT INTO users VALUES (3, '4113')")
	g.bothHold(`column "card" is left out or masked, and is now called "pan"`, 1)
	g.expect("r users 1", "c users 2")

	g.Process.Stop(t)
	g.start(`tables: [{name: users, exclude: [pan, words], where: "ib > 1"}]`)
	g.bothHold(`where: there is no column "ib"`, 0) // a table that awaits a copy has nothing queued
	g.reload(`tables: [{name: users, exclude: [pan, words], where: "id > 2"}]`)
	g.Process.Wait(t)
	g.alike("SELECT id FROM users WHERE id > 2", "SELECT * FROM users")
	g.expect("c users 3", "r users 3")
}

func TestCascadesUnderAFilterAreRepeatedOrRefused(t *testing.T) {
	t.Parallel()
	g := newGroup(t, testdb.MariaDB, testdb.SQLite, `
		CREATE TABLE orders (id int PRIMARY KEY);
		CREATE TABLE items (id int PRIMARY KEY, order_id int, FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE);
		INSERT INTO orders VALUES (1), (2); INSERT INTO items VALUES (1, 1), (2, 1), (3, 2)`)
	g.start(`tables: [{name: orders, rename: sales}, {name: items, where: id > 1}]`)
	g.Process.Settle(t)
	g.change("DELETE FROM orders WHERE id = 1")
	g.alike("SELECT * FROM items", "SELECT * FROM items")
	g.alike("SELECT 0", "SELECT count(*) FROM pragma_foreign_key_list('items')")

	g.Process.Stop(t)
	g.start(`tables: [{name: orders, rename: sales, where: id > 1}, {name: items, where: id > 1}]`)
	g.Process.WaitHolding(t, "InnoDB does not log", "orders has a filter")
}
