package postgres

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// migrator alters and writes table t at random. Its few names are used again and again. A value is
// a thousand times its column's serial number plus something, so it shows where it belongs.
type migrator struct {
	*rand.Rand
	names   []string
	serials map[string]int
	serial  int
}

func (m *migrator) statement() string {
	free, used := string(rune('a'+m.IntN(5))), ""
	if len(m.names) > 0 {
		used = m.names[m.IntN(len(m.names))]
	}
	switch roll, isFree := m.IntN(20), m.serials[free] == 0; {
	case roll < 4 && isFree:
		m.serial++
		m.names, m.serials[free] = append(m.names, free), m.serial
		return fmt.Sprintf("ALTER TABLE t ADD %s int DEFAULT %d; ALTER TABLE t ALTER %[1]s SET DEFAULT %[2]d + 1", free, m.serial*1000)
	case roll < 4, used == "":
	case roll < 7 && isFree:
		m.names[slices.Index(m.names, used)], m.serials[free], m.serials[used] = free, m.serials[used], 0
		return fmt.Sprintf("ALTER TABLE t RENAME %s TO %s", used, free)
	case roll == 7, roll == 8:
		m.names, m.serials[used] = slices.DeleteFunc(m.names, func(name string) bool { return name == used }), 0
		return "ALTER TABLE t DROP " + used
	case roll == 9 && m.IntN(3) == 0:
		return fmt.Sprintf("ALTER TABLE t ALTER %s TYPE int USING %[1]s + 1", used)
	case roll == 10 && m.IntN(3) == 0:
		return "CLUSTER low USING low_pkey; CLUSTER high USING high_pkey"
	}
	id := m.IntN(20)
	values := []string{strconv.Itoa(id)}
	for _, name := range m.names {
		values = append(values, strconv.Itoa(m.serials[name]*1000+m.IntN(500)))
	}
	return fmt.Sprintf("DELETE FROM t WHERE id = %d; INSERT INTO t VALUES (%s)", id, strings.Join(values, ", "))
}

// replica is table t as a listener would keep it.
type replica struct {
	*rig
	columns []string
	rows    map[string]map[string]string
	serials map[string]string // of the values that each column has held
	at      event.Position
	copies  int
}

func (p *replica) copy() {
	view := p.snapshot("t")
	table := view.Tables()[0]
	p.columns, p.rows, p.serials, p.at = nil, map[string]map[string]string{}, map[string]string{}, view.Position()
	for _, c := range table.Columns {
		p.columns = append(p.columns, c.Name)
	}
	for _, row := range readAll(p.t, view, table) {
		p.put(row)
	}
	p.copies++
	must(p.t, view.Close())
}

func (p *replica) put(shown string) {
	values, row := strings.Split(strings.Trim(shown, "()"), ","), map[string]string{}
	for i, name := range p.columns[1:] {
		value := values[i+1]
		serial := value[:len(value)-3]
		if earlier, held := p.serials[name]; held && earlier != serial {
			p.t.Fatalf("column %s of the values %s000 was given %s", name, earlier, value)
		}
		row[name], p.serials[name] = value, serial
	}
	p.rows[values[0]] = row
}

func altered(row map[string]string, a event.Alteration) map[string]string {
	next := map[string]string{}
	for _, c := range a.Definition.Columns[1:] {
		if old, existed := a.Origin(c.Name); !existed {
			next[c.Name] = string(a.Added[c.Name].Data)
		} else if value, found := row[old]; found {
			next[c.Name] = value
		}
	}
	return next
}

func (p *replica) apply(e event.Event) {
	if e.Op == event.OpSchemaChange {
		a := e.Alteration()
		if a.Recopy {
			p.copy()
			return
		}
		for id, row := range p.rows {
			p.rows[id] = altered(row, a)
		}
		p.serials, p.columns = altered(p.serials, a), namesOfColumns(a.Definition)
		maps.DeleteFunc(p.serials, func(name, _ string) bool { _, added := a.Added[name]; return added })
		return
	}
	same(p.t, namesOfColumns(e.Table), p.columns)
	if e.Op == event.OpDelete {
		delete(p.rows, string(e.Before.At(0).Data))
	} else {
		p.put(showRow(e.After))
	}
}

func namesOfColumns(table *event.Table) (names []string) {
	for _, c := range table.Columns {
		names = append(names, c.Name)
	}
	return names
}

func (p *replica) catchUp() {
	p.take()
	var events []event.Event
	_ = p.with(func() { events, p.events = p.events, nil })
	for _, e := range events {
		if e.Transaction.Position > p.at {
			p.apply(e)
		}
	}
	want := map[string]map[string]string{}
	for _, values := range p.db.Rows(p.t, "SELECT "+strings.Join(p.columns, ", ")+" FROM t") {
		want[values[0]] = map[string]string{}
		for i, name := range p.columns[1:] {
			want[values[0]][name] = values[i+1]
		}
	}
	same(p.t, p.rows, want)
}

// rewind forgets the events after one of those that are not yet applied, as a crash would.
func (p *replica) rewind(random *rand.Rand) {
	if len(p.events) == 0 {
		return
	}
	last := p.events[random.IntN(len(p.events))].Transaction.Position
	p.events = slices.DeleteFunc(p.events, func(e event.Event) bool { return e.Transaction.Position > last })
	p.written = p.commits[last]
	p.flushed = p.written
}

// keepWriting runs transactions that have their ids before a migration does, and often write after it.
func keepWriting(db *testdb.Database) (stop func()) {
	var (
		stopped atomic.Bool
		writer  sync.WaitGroup
	)
	writer.Go(func() {
		for i := 0; !stopped.Load(); i++ {
			// It gives way in a deadlock, and the outcome is compared anyway.
			_, _ = db.DB.Exec(fmt.Sprintf("SET LOCAL lock_timeout = 200; SELECT pg_current_xact_id(), pg_sleep(0.002);"+
				"DELETE FROM t WHERE id = %d; INSERT INTO t (id) VALUES (%[1]d)", 100+i%50))
		}
	})
	return func() { stopped.Store(true); writer.Wait() }
}

func TestRandomMigrationsNeverMisplaceAValue(t *testing.T) {
	seeds := uint64(1)
	if testdb.Full() {
		seeds = 12
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := &migrator{Rand: rand.New(rand.NewPCG(seed, 0)), names: []string{"a", "b"}, serials: map[string]int{"a": 1, "b": 2}, serial: 2}
			p := &replica{rig: capture(t, testdb.New(t, testdb.Postgres), `CREATE TABLE t (id int PRIMARY KEY, a int DEFAULT 1001, b int DEFAULT 2001) PARTITION BY RANGE (id);
				CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
				CREATE TABLE high (b int, id int NOT NULL, a int); ALTER TABLE t ATTACH PARTITION high DEFAULT;
				INSERT INTO t SELECT g, 1000, 2000 FROM generate_series(0, 19) g`)}
			p.copy()
			for range 15 {
				down := m.IntN(2) == 0
				if down {
					p.kill()
				}
				stopWriting := func() {}
				if m.IntN(3) == 0 {
					stopWriting = keepWriting(p.db)
				}
				for range 1 + m.IntN(8) {
					statements := m.statement()
					for m.IntN(4) == 0 {
						statements += "; " + m.statement()
					}
					t.Log(statements)
					p.db.Exec(t, statements)
				}
				if stopWriting(); down {
					p.start()
				}
				if m.IntN(2) == 0 {
					p.take()
					p.kill()
					p.rewind(m.Rand)
					p.start()
				}
				p.catchUp()
				same(t, p.columns[1:], m.names)
			}
			t.Logf("%d copies", p.copies)
		})
	}
}
