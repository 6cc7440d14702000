package dbsync

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/listener"
)

// plainTable is a definition as a connector gives it, with no engine and no native types.
func plainTable(name string, keyed bool, texts ...string) *event.Table {
	t := &event.Table{TableName: event.TableName{Name: name}, Columns: []event.Column{{Name: "id", Type: event.Type{Kind: event.KindInt}}}}
	for _, text := range texts {
		t.Columns = append(t.Columns, event.Column{Name: text, Type: event.Type{Kind: event.KindText}})
	}
	if keyed {
		t.Key = []int{0}
	}
	return t
}

// today is a source that holds rows such as "1,a,b" by their key.
type today struct {
	elsewhere
	rows map[string]string
}

func rowOf(text string) event.Row {
	if text == "" {
		return nil
	}
	return rowsOf(testdb.Postgres, text)[0]
}

func (s today) FetchRow(_ context.Context, _ *event.Table, row event.Row) (event.Row, error) {
	return rowOf(s.rows[string(row.At(0).Data)]), nil
}

// parker drives a DBSynchronizer as a dispatcher with dead letters does.
type parker struct {
	holder
	today
	db     *testdb.Database
	table  *event.Table
	at     event.Position
	parked [][]event.Event
}

func newParker(t *testing.T, db *testdb.Database, table *event.Table, noRows bool) *parker {
	p := &parker{holder: newHolder(t, db.URL, "a", 1), today: today{rows: map[string]string{}}, db: db, table: table, at: 1}
	p.source, p.claim.Parks = p.today, true
	p.resume()
	p.copy(noRows)
	return p
}

func (p *parker) resume() listener.Checkpoint {
	p.t.Helper()
	at, err := p.Resume(p.t.Context(), p.claim)
	must(p.t, err)
	return at
}

func (p *parker) copy(noRows bool) {
	p.t.Helper()
	name := p.table.TableName
	_, err := p.BeginCopy(p.t.Context(), listener.Copy{
		Tables: []*event.Table{p.table}, Snapshot: p.at, Attached: []event.TableName{name}, NoRows: noRows, Views: map[event.TableName]string{name: "view"},
	})
	must(p.t, errors.Join(err, p.FinishTable(p.t.Context(), p.table)))
	p.resume()
	must(p.t, p.Settle(p.t.Context()))
}

// transaction makes the next one from changes such as "u 1,?,?>2,a,?".
func (p *parker) transaction(changes ...string) (events []event.Event) {
	p.at++
	for _, change := range changes {
		before, after, _ := strings.Cut(change[2:], ">")
		events = append(events, event.Event{
			Op: event.Op(change[0]), Table: p.table, Before: rowOf(before), After: rowOf(after), Transaction: event.Transaction{Position: p.at},
		})
	}
	return events
}

func (p *parker) deliver(events []event.Event) {
	p.t.Helper()
	position := events[0].Transaction.Position
	err := p.ProcessEvents(p.t.Context(), event.Batch{Events: events, Position: position})
	if bad, ok := errors.AsType[*listener.DataError](err); ok && bad.Position == position {
		p.parked = append(p.parked, events)
		p.resume()
		err = p.ProcessEvents(p.t.Context(), event.Batch{Position: position})
	}
	must(p.t, err)
}

func (p *parker) commit(changes ...string) {
	p.t.Helper()
	p.deliver(p.transaction(changes...))
}

// replay sends a transaction in two parts.
func (p *parker) replay(events []event.Event, cut int) error {
	defer p.resume()
	if err := p.Replay(p.t.Context(), event.Batch{Events: events[:cut], Continues: true}); err != nil {
		return err
	}
	return p.Replay(p.t.Context(), event.Batch{Events: events[cut:]})
}

// change makes a random change to the source, and returns it as PostgreSQL logs it: with the last
// column unsent unless it changed.
func (p *parker) change(random *rand.Rand) string {
	id, other := strconv.Itoa(random.IntN(6)), strconv.Itoa(random.IntN(6))
	value := func() string { return []string{"bad", "a", "b", "c", "d", "e", "f"}[random.IntN(7)] }
	old := strings.Split(p.rows[id], ",")
	switch choice := random.IntN(5); {
	case p.rows[id] == "":
		p.rows[id] = id + "," + value() + "," + value()
		return "c >" + p.rows[id]
	case choice == 0:
		delete(p.rows, id)
		return "d " + id + ",?,?>"
	case choice <= 2 && p.rows[other] == "":
		delete(p.rows, id)
		p.rows[other] = other + "," + old[1] + "," + old[2]
		return fmt.Sprintf("u %s,?,?>%s,%s,?", id, other, old[1])
	case choice == 3:
		p.rows[id] = id + "," + old[1] + "," + value()
		return "u >" + p.rows[id]
	}
	v := value()
	p.rows[id] = id + "," + v + "," + old[2]
	return "u >" + id + "," + v + ",?"
}

func TestReplayingInAnyOrderBesideALaggingStreamConverges(t *testing.T) {
	seeds := 4
	if testdb.Full() {
		seeds = 100
	}
	for seed := range seeds {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			db, random := testdb.New(t, testdb.SQLite), rand.New(rand.NewPCG(uint64(seed), 0))
			db.Exec(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT, big TEXT); CREATE TABLE rules (strict); INSERT INTO rules VALUES (1);
				CREATE TRIGGER i BEFORE INSERT ON t WHEN NEW.v = 'bad' BEGIN SELECT RAISE(ABORT, 'bad') FROM rules; END;
				CREATE TRIGGER u BEFORE UPDATE ON t WHEN NEW.v = 'bad' BEGIN SELECT RAISE(ABORT, 'bad') FROM rules; END`)
			p := newParker(t, db, plainTable("t", true, "v", "big"), false)
			var queued [][]event.Event
			parkedAny := false
			for step := 0; step < 40 || len(queued)+len(p.parked) > 0; step++ {
				if step < 40 {
					queued = append(queued, p.transaction(p.change(random), p.change(random)))
				} else if step == 40 {
					db.Exec(t, "DELETE FROM rules")
				}
				for ; len(queued) > random.IntN(4); queued = queued[1:] {
					p.deliver(queued[0])
				}
				if len(p.parked) > 0 && random.IntN(4) == 0 {
					parkedAny = true
					if i := random.IntN(len(p.parked)); p.replay(p.parked[i], 1) == nil {
						p.parked = slices.Delete(p.parked, i, i+1)
					} else if step >= 40 {
						t.Fatal("a replay failed on a mended target")
					}
				}
			}
			if expectRows(t, db, "SELECT * FROM t", slices.Sorted(maps.Values(p.rows))...); !parkedAny {
				t.Error("nothing was parked")
			}
		})
	}
}

func TestAParkedValueFollowsItsRowToANewKey(t *testing.T) {
	db := testdb.New(t, testdb.SQLite)
	db.Exec(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT CHECK (v <> 'bad'), big TEXT)")
	p := newParker(t, db, plainTable("t", true, "v", "big"), false)
	p.commit("c >1,a,old")
	p.commit("u >1,bad,new")
	p.rows["2"] = "2,b,new"
	p.commit("u 1,?,?>2,b,?")
	must(t, p.replay(p.parked[0], 0))
	expectRows(t, db, "SELECT * FROM t", "2,b,new")
}

func TestAReplayWorksRightAfterTheTargetIsAltered(t *testing.T) {
	db := testdb.New(t, testdb.SQLite)
	db.Exec(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT); CREATE UNIQUE INDEX one ON t (v)")
	p := newParker(t, db, plainTable("t", true, "v"), false)
	p.commit("c >1,a")
	p.commit("c >2,a")
	p.rows["2"] = "2,a"
	db.Exec(t, "DROP INDEX one")
	must(t, p.replay(p.parked[0], 0))
	expectRows(t, db, "SELECT * FROM t", "1,a", "2,a")
}

func TestAMisfitIsParkedAndItsMendingApplies(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	db.Exec(t, "CREATE TABLE t (id int PRIMARY KEY, v varchar(3) UNIQUE DEFERRABLE INITIALLY DEFERRED)")
	p := newParker(t, db, plainTable("t", true, "v"), false)
	p.commit("c >1,a", "c >2,too long", "c >9999999999,b", "c >3,too long")
	p.commit("u 2,too long>2,b", "d 3,too long>")
	expectRows(t, db, "SELECT * FROM t", "2,b")

	p.rows["1"], p.rows["2"] = "1,new", "2,b"
	must(t, p.replay(p.parked[0], 0))
	expectRows(t, db, "SELECT * FROM t", "1,new", "2,b")

	err := p.ProcessEvents(t.Context(), event.Batch{Events: []event.Event{event.SchemaChange(p.table.TableName, "was dropped")}, Position: 9})
	if err == nil || listener.IsBadData(err) {
		t.Errorf("a schema change gave %v", err)
	}
}

func TestRowsThatSwappedUniqueValuesInUnknownStepsAreWritten(t *testing.T) {
	db := testdb.New(t, testdb.SQLite)
	db.Exec(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT UNIQUE)")
	p := newParker(t, db, plainTable("t", true, "v"), false)
	p.commit("c >1,a", "c >2,b")
	p.commit("u >1,b", "u >2,a")
	expectRows(t, db, "SELECT * FROM t", "1,b", "2,a")

	p.commit("u >1,c", "u >2,c")
	p.rows["1"], p.rows["2"] = "1,a", "2,b"
	must(t, p.replay(p.parked[0], 0))
	expectRows(t, db, "SELECT * FROM t", "1,a", "2,b")
}

func TestWhatCannotBeReadAgainIsCopiedAgain(t *testing.T) {
	db := testdb.New(t, testdb.SQLite)
	p := newParker(t, db, plainTable("t", false, "v"), false)
	p.commit("c >1,a")
	parked := p.transaction("c >2,b")
	if err := p.replay(parked, 0); !listener.IsBadData(err) || !strings.Contains(err.Error(), "listener resync") {
		t.Fatalf("replaying on a table without a key gave %v", err)
	}
	must(t, p.Forget(t.Context(), []event.TableName{p.table.TableName}))
	if at := p.resume(); len(at.Copied) > 0 {
		t.Fatalf("a forgotten copy is reported: %v", at)
	}
	p.table = plainTable("t", false, "v", "added")
	p.copy(false)
	must(t, p.replay(parked, 0))
	p.commit("c >3,c,d")
	expectRows(t, db, "SELECT * FROM t", "3,c,d")

	if at := p.resume(); at.Views[p.table.TableName] != "view" {
		t.Errorf("the copy's options are lost: %v", at)
	}
	must(t, p.replay(p.transaction("c >4,a,a", "t >"), 0))
	if at := p.resume(); len(at.Copied) > 0 {
		t.Errorf("a replayed truncation left the copy: %v", at)
	}
}

func TestAnUnloggedCascadeIsNotReplayed(t *testing.T) {
	table := plainTable("t", true, "parent")
	table.Engine, table.Columns[1].Type = event.MySQL, table.Columns[0].Type
	table.ForeignKeys = []event.ForeignKey{{Columns: []string{"parent"}, Parent: table.TableName, ParentColumns: []string{"id"}, OnDelete: event.Cascade}}
	p := newParker(t, testdb.New(t, testdb.SQLite), table, false)
	p.rows["1"] = "1,-"
	must(t, p.replay(p.transaction("c >1,-"), 0))
	deleted := p.transaction("d 2,-")
	deleted[0].Cascades = true
	for _, parked := range [][]event.Event{deleted, p.transaction("c >3,1"), p.transaction("u 1,2>1,-")} {
		if err := p.replay(parked, 0); !errors.Is(err, errUnloggedActions) {
			t.Errorf("%c gave %v", parked[0].Op, err)
		}
	}
}

func TestWithoutACopyRowsStayAndUpsertsAreNoConflicts(t *testing.T) {
	eachTarget(t, func(t *testing.T, db *testdb.Database) {
		p := newParker(t, db, plainTable("t", true, "v"), true)
		p.commit("u >9000000000,a", "u >2,b", "d 3,?>")
		must(t, p.Forget(t.Context(), []event.TableName{p.table.TableName}))
		p.copy(true)
		p.commit("c >2,c")
		expectRows(t, db, "SELECT * FROM t", "2,c", "9000000000,a")

		db.Exec(t, "CREATE TABLE theirs (id bigint, v text); INSERT INTO theirs VALUES (1, 'own')")
		p.table = plainTable("theirs", false, "v")
		p.copy(true)
		p.commit("c >2,b")
		expectRows(t, db, "SELECT * FROM theirs", "1,own", "2,b")
		if conflicts := p.Report().Conflicts; conflicts > 0 || p.parked != nil {
			t.Errorf("%d conflicts, and %d parked transactions", conflicts, len(p.parked))
		}
	})
}
