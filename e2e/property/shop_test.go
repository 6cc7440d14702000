package property_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// In every table, step is the number of the statement that last wrote the row.
const shopSchema = `
	CREATE TABLE region (id int PRIMARY KEY, code int UNIQUE, step int);
	CREATE TABLE shop (region int NOT NULL, num int NOT NULL, name varchar(20) UNIQUE, a int, b int, step int,
		PRIMARY KEY (region, num), UNIQUE (a, b),
		FOREIGN KEY (region) REFERENCES region (id) ON DELETE CASCADE ON UPDATE CASCADE);
	CREATE TABLE item (id int PRIMARY KEY, region int, num int, body LARGE, step int,
		FOREIGN KEY (region, num) REFERENCES shop (region, num) ON DELETE CASCADE ON UPDATE CASCADE);
	CREATE TABLE review (id int PRIMARY KEY, item int, code int, step int,
		FOREIGN KEY (item) REFERENCES item (id) ON DELETE SET NULL ON UPDATE CASCADE,
		FOREIGN KEY (code) REFERENCES region (code) ON DELETE SET NULL ON UPDATE SET NULL);
	CREATE TABLE note (item int, body LARGE, step int,
		FOREIGN KEY (item) REFERENCES item (id) ON DELETE CASCADE ON UPDATE CASCADE);
	CREATE TABLE staff (id int PRIMARY KEY, boss int, mentor int, step int,
		FOREIGN KEY (boss) REFERENCES staff (id) ON DELETE CASCADE,
		FOREIGN KEY (mentor) REFERENCES staff (id) ON DELETE SET NULL);
	CREATE TABLE seat (id int PRIMARY KEY, a int UNIQUE, b int UNIQUE, step int);
	CREATE TABLE document (name varchar(20), version int, tag int UNIQUE, body LARGE, step int, PRIMARY KEY (name, version));
	CREATE TABLE tally (a int, b varchar(20), step int);
	CREATE TABLE clock (id int PRIMARY KEY, step int);
	INSERT INTO clock VALUES (1, 0)`

var shopTables = []string{"region", "shop", "item", "review", "note", "staff", "seat", "document", "tally", "clock"}

// move is statements that make one kind of change. Each word in capitals after a colon is drawn
// anew, except :K1 and :K2, which are two keys that stay the same throughout the move.
type move struct {
	weight     int
	statements string
}

// calmMoves never hand a unique value from row to row, so their changes can be folded.
var calmMoves = []move{
	{8, "INSERT INTO region VALUES (:FEW, :UNIQUE, :STEP)"},
	{10, "INSERT INTO shop VALUES (:FEW, :FEW, concat('s', :UNIQUE), :UNIQUE, :MAYBE, :STEP)"},
	{10, "INSERT INTO item SELECT :KEY, region, num, :BODY, :STEP FROM shop ORDER BY (step * :KEY) % 31 LIMIT 1"},
	{6, "INSERT INTO review SELECT :KEY, item.id, code, :STEP FROM item, region ORDER BY (item.step * :KEY + region.step) % 31 LIMIT 1"},
	{4, "INSERT INTO note SELECT id, :BODY, :FEW FROM item WHERE id % 5 = :FEW"},
	{3, "INSERT INTO staff VALUES (:KEY, NULL, NULL, :STEP)"},
	{6, "INSERT INTO staff SELECT :KEY, a.id, b.id, :STEP FROM staff a, staff b ORDER BY (a.step * :KEY + b.step) % 31 LIMIT 1"},
	{6, "INSERT INTO seat VALUES (:KEY, :UNIQUE, :UNIQUE, :STEP)"},
	{6, "INSERT INTO document VALUES (:NAME, :FEW, :UNIQUE, :BODY, :STEP)"},
	{4, "INSERT INTO tally VALUES (:MAYBE, :NAME, 0), (:K1, NULL, 0), (:K1, NULL, 0), (:K1, NULL, 0)"},

	{2, "UPDATE region SET step = :STEP WHERE id >= :FEW"},
	{2, "UPDATE shop SET step = :STEP WHERE num = :FEW"},
	{3, "UPDATE item SET step = :STEP WHERE id % 5 = :FEW"},
	{2, "UPDATE item SET body = :BODY, step = :STEP WHERE id % 5 = :FEW"},
	{2, "UPDATE note SET step = :FEW WHERE item % 5 = :FEW"},
	{2, "UPDATE review SET step = :STEP WHERE id > :KEY"},
	{2, "UPDATE staff SET mentor = :KEY, step = :STEP WHERE id > :KEY"},
	{3, "UPDATE seat SET step = :STEP WHERE id > :KEY"},
	{3, "UPDATE document SET step = :STEP WHERE name = :NAME"},
	{2, "UPDATE document SET body = :BODY, step = :STEP WHERE version = :FEW"},
	{2, "UPDATE tally SET b = :NAME, step = :FEW WHERE :ONE_TALLY"},
	{2, "UPDATE tally SET a = :MAYBE WHERE a = :KEY"},

	{4, "UPDATE region SET id = :FEW, step = :STEP WHERE id = :FEW"},
	{2, "UPDATE region SET code = :UNIQUE, step = :STEP WHERE id = :FEW"},
	{4, "UPDATE shop SET num = :FEW, step = :STEP WHERE region = :FEW AND num = :FEW"},
	{4, "UPDATE item SET id = :KEY, step = :STEP WHERE id = :KEY"},
	{3, "UPDATE seat SET id = :KEY, step = :STEP WHERE id = :KEY"},
	{4, "UPDATE document SET name = :NAME, step = :STEP WHERE name = :NAME AND version = :FEW"},

	{1, "DELETE FROM region WHERE id = :FEW"},
	{1, "DELETE FROM shop WHERE region = :FEW AND num > :FEW"},
	{2, "DELETE FROM item WHERE id = :KEY"},
	{2, "DELETE FROM note WHERE item % 5 = :FEW AND step >= :FEW"},
	{2, "DELETE FROM review WHERE id % 5 = :FEW"},
	{3, "DELETE FROM staff WHERE id = :KEY"},
	{2, "DELETE FROM seat WHERE id % 5 = :FEW AND id > :KEY"},
	{2, "DELETE FROM document WHERE name = :NAME AND version > :FEW"},
	{3, "DELETE FROM tally WHERE :ONE_TALLY"},
	{2, "DELETE FROM tally WHERE a % 5 = :FEW"},
	{2, "DELETE FROM document WHERE name = 'a' AND version = :K1; INSERT INTO document VALUES ('a', :K1, :UNIQUE, :BODY, :STEP)"},
}

var swaps = []move{
	{10, "UPDATE seat SET a = NULL, step = :STEP WHERE id IN (:K1, :K2) OR a IN (:K1, :K2);" +
		"UPDATE seat SET a = :K2, step = :STEP WHERE id = :K1; UPDATE seat SET a = :K1, step = :STEP WHERE id = :K2"},
	{6, "UPDATE seat SET id = -1, step = :STEP WHERE id = :K1; UPDATE seat SET id = :K1, step = :STEP WHERE id = :K2;" +
		"UPDATE seat SET id = :K2, step = :STEP WHERE id = -1"},
	{6, "UPDATE seat SET a = :MAYBE, b = :MAYBE, step = :STEP WHERE id = :KEY"},
	{6, "UPDATE shop SET name = :NAME, a = :MAYBE, b = :MAYBE, step = :STEP WHERE region = :FEW AND num = :FEW"},
	{6, "UPDATE document SET tag = NULL WHERE tag = :K1; UPDATE document SET tag = :K1, step = :STEP WHERE name = :NAME AND version = :FEW"},
}

// shop makes random transactions. Few keys are in use, so that changes keep meeting the same rows.
type shop struct {
	session
	engine testdb.Engine
	random *rand.Rand
	step   int
	// effects counts, for each move that was tried, the rows that it changed.
	effects map[string]int64
}

func newShop(t *testing.T, db *testdb.Database, random *rand.Rand) *shop {
	db.Exec(t, strings.ReplaceAll(shopSchema, "LARGE", byFamily(db.Engine, "text", "mediumtext", "text")))
	settings := byFamily(db.Engine, "SET synchronous_commit = on", "SET foreign_key_checks = 1", "PRAGMA foreign_keys = ON")
	return &shop{session: newSession(t, db, settings), engine: db.Engine, random: random, effects: map[string]int64{}}
}

// transact runs so many transactions, each of which ends by advancing the clock.
func (s *shop) transact(count int, moves []move) {
	var deck []string
	for _, m := range moves {
		for range m.weight {
			deck = append(deck, m.statements)
		}
	}
	play := func(most int) {
		for range 1 + s.random.IntN(most) {
			s.play(pick(s.random, deck...))
		}
	}
	for range count {
		s.exec(byFamily(s.engine, "BEGIN", "BEGIN", "BEGIN IMMEDIATE"))
		play(10)
		if s.random.IntN(4) == 0 {
			s.exec("SAVEPOINT doubt")
			play(5)
			s.exec(pick(s.random, "ROLLBACK TO SAVEPOINT doubt", "ROLLBACK TO SAVEPOINT doubt", "RELEASE SAVEPOINT doubt"))
			play(3)
		}
		s.play("UPDATE clock SET step = :STEP")
		s.exec(pick(s.random, "COMMIT", "COMMIT", "COMMIT", "COMMIT", "COMMIT", "COMMIT", "ROLLBACK"))
	}
}

// truncate empties a table in the engine's own way. On PostgreSQL that may reach the children.
func (s *shop) truncate() {
	table := pick(s.random, "review", "note", "document", "tally")
	s.exec(byFamily(s.engine, "TRUNCATE "+pick(s.random, table, "item")+" CASCADE", "TRUNCATE "+table, "DELETE FROM "+table))
}

var (
	placeholder = regexp.MustCompile(`:[A-Z][A-Z_\d]+`)
	refusal     = regexp.MustCompile(`(?i)constraint|duplicate entry`)
)

// play undoes a move that a constraint refuses.
func (s *shop) play(statements string) {
	keys := map[string]string{":K1": s.draw(":KEY"), ":K2": s.draw(":KEY")}
	drawn := placeholder.ReplaceAllStringFunc(statements, func(word string) string {
		if key, fixed := keys[word]; fixed {
			return key
		}
		return s.draw(word)
	})
	rows, err := s.try("SAVEPOINT move; " + drawn)
	if err != nil {
		if !refusal.MatchString(err.Error()) {
			s.t.Fatalf("%v\n%.300s", err, drawn)
		}
		s.exec("ROLLBACK TO SAVEPOINT move")
	}
	s.exec("RELEASE SAVEPOINT move")
	s.effects[statements] += rows
}

func (s *shop) draw(word string) string {
	switch word {
	case ":FEW":
		return strconv.Itoa(s.random.IntN(5))
	case ":KEY":
		return strconv.Itoa(s.random.IntN(16))
	case ":MAYBE":
		return pick(s.random, "NULL", "0", "1", "2", "3")
	case ":NAME":
		return pick(s.random, "'a'", "'b'", "'ç'", "'d''d'")
	case ":STEP", ":UNIQUE":
		s.step++
		return strconv.Itoa(100 + s.step)
	case ":ONE_TALLY":
		const some = "(SELECT %[1]s FROM tally WHERE a >= %[2]s LIMIT 1)"
		least := s.draw(":KEY")
		return byFamily(s.engine, "ctid = "+fmt.Sprintf(some, "ctid", least), "a >= "+least+" LIMIT 1", "rowid = "+fmt.Sprintf(some, "rowid", least))
	default:
		// Random letters do not compress, so a long body is stored out of line.
		return pick(s.random, "NULL", "''", "'short'", "'"+randomText(s.random, []rune("abcdefghijklmnopqrstuvwxyz0123456789"), 9000)+"'")
	}
}

func randomText(random *rand.Rand, alphabet []rune, length int) string {
	text := make([]rune, length)
	for i := range text {
		text[i] = pick(random, alphabet...)
	}
	return string(text)
}
