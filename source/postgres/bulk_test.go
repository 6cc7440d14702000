package postgres

import (
	"fmt"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/source"
)

const (
	createPadded    = "CREATE TABLE padded (id serial PRIMARY KEY, pad bytea);"
	inBulk          = "reading the backlog in bulk"
	onOneConnection = "read on one connection"
	// backlog writes about 10 MiB of log in transactions of every kind of change.
	backlog = `DO $$ BEGIN FOR i IN 1..200 LOOP
		INSERT INTO padded (pad) SELECT convert_to(repeat(md5(g::text), 28), 'UTF8') FROM generate_series(1, 50) g;
		UPDATE padded SET id = -id WHERE id = currval('padded_id_seq');
		DELETE FROM padded WHERE id = currval('padded_id_seq') - 1;
		IF i = 100 THEN TRUNCATE padded; END IF;
		COMMIT;
	END LOOP; END $$`
	backlogEvents = 200*52 + 1
)

func TestBulkAndStreamGiveTheSameEvents(t *testing.T) {
	onEachVersion(t, func(t *testing.T, db *testdb.Database) {
		bulk, streamed := capture(t, db, createPadded), capture(t, db, "SELECT 1")
		db.Exec(t, "INSERT INTO padded DEFAULT VALUES")
		for _, r := range []*rig{bulk, streamed} {
			r.take()
			r.kill() // unconfirmed, so the copy of the slot starts before the position
		}
		confirmed := db.Value(t, "SELECT "+bulk.slotHas("confirmed_flush_lsn::text"))
		db.Exec(t, backlog)
		must(t, streamed.init())
		streamed.bulkRest.begin(bulkRest)
		streamed.traverse()
		bulk.start()
		for _, r := range []*rig{bulk, streamed} {
			barrier, err := r.Barrier(t.Context())
			must(t, err)
			r.reach(barrier)
		}
		same(t, []bool{bulk.logged(inBulk), bulk.logged("cannot be read in bulk"), bulk.logged(onOneConnection), streamed.logged(inBulk)}, []bool{true, false, false, false})
		same(t, len(bulk.lines), backlogEvents)
		same(t, bulk.positions, streamed.positions)
		same(t, bulk.take(), streamed.take())
		same(t, db.Value(t, "SELECT "+bulk.slotHas("confirmed_flush_lsn::text")), confirmed)
		bulk.run("INSERT INTO padded VALUES (0, 'x')", "c padded (0,x)")
	})
}

func TestAStreamThatFallsBehindGoesBackToBulk(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	r := capture(t, db, createPadded)
	r.expect()
	r.gate.Lock()
	db.Exec(t, backlog)
	testdb.Eventually(t, "the backlog is seen", func() error {
		if retained := r.RetainedBytes(); retained < 8<<20 {
			return fmt.Errorf("%d bytes are retained", retained)
		}
		return nil
	})
	r.gate.Unlock()
	same(t, len(r.take()), backlogEvents)
	same(t, r.logged(inBulk), true)
}

func TestShortRunsLetTheSlotMoveOn(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	r := capture(t, db, createPadded)
	r.stop()
	var marks []string
	for range 2 {
		db.Exec(t, backlog)
		marks = append(marks, db.Value(t, "SELECT pg_current_wal_lsn()::text"))
		db.Exec(t, "CHECKPOINT")
		must(t, r.init())
		s := r.session.Load()
		must(t, s.readInBulk(t.Context(), newDecoder(s, r.recorder, r.written.Position, progress{})))
		r.stop()
		same(t, db.Value(t, "SELECT "+r.slotHas("confirmed_flush_lsn::text")), lsn(r.written.Position))
	}
	same(t, len(r.lines), 2*backlogEvents)
	same(t, db.Value(t, "SELECT "+r.slotHas("restart_lsn >= '"+marks[0]+"'")), "true")
}

func TestWithoutASpareSlotTheBacklogIsStreamed(t *testing.T) {
	db := testdb.Start(t, testdb.Postgres, testdb.Options{Settings: map[string]string{"max_replication_slots": "2"}}).NewDatabase(t)
	r := capture(t, db, createPadded)
	r.stop()
	db.Exec(t, backlog)
	r.start()
	same(t, len(r.take()), backlogEvents)
	same(t, r.logged("no replication slot to spare"), true)
}

func TestWithOneSpareSlotTheBacklogIsReadOnOneConnection(t *testing.T) {
	db := testdb.Start(t, testdb.Postgres, testdb.Options{Settings: map[string]string{"max_replication_slots": "3"}}).NewDatabase(t)
	r := capture(t, db, createPadded)
	r.stop()
	db.Exec(t, backlog)
	r.start()
	same(t, len(r.take()), backlogEvents)
	same(t, []bool{r.logged(onOneConnection), r.logged("cannot be read in bulk")}, []bool{true, false})
}

func TestLosingTheConnectionThatDecodesAheadLosesNothing(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	r := capture(t, db, createPadded)
	r.stop()
	db.Exec(t, backlog)
	must(t, r.init())
	s := r.session.Load()
	const readers = "FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE '% bulk %'"
	sink := &interruptedSink{Sink: r.recorder, after: backlogEvents / 4, interrupt: func() {
		same(t, db.Value(t, "SELECT count(*) "+readers), "2")
		db.Exec(t, "SELECT pg_terminate_backend(pid, 60000) FROM (SELECT pid "+readers+" ORDER BY backend_start DESC LIMIT 1) latest")
	}}
	_ = s.readInBulk(t.Context(), newDecoder(s, sink, r.written.Position, progress{})) // it fails if a transaction was cut
	same(t, r.logged("cannot be read in bulk"), true)
	r.kill()
	r.start()
	same(t, len(r.take()), backlogEvents)
}

// interruptedSink calls interrupt after so many events.
type interruptedSink struct {
	source.Sink
	after     int
	interrupt func()
}

func (s *interruptedSink) Add(e *event.Event) error {
	if s.after--; s.after == 0 {
		s.interrupt()
	}
	return s.Sink.Add(e)
}

func TestABacklogThatIsMostlyOneTransactionArrivesWhole(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	r := capture(t, db, "CREATE TABLE wide (id int PRIMARY KEY, pad char(1000) DEFAULT '')")
	r.take()
	r.kill()
	for _, ids := range []string{"1, 1", "2, 12000", "12001, 12001", "12002, 12002"} {
		db.Exec(t, "INSERT INTO wide SELECT generate_series("+ids+")")
	}
	r.start()
	barrier, err := r.Barrier(t.Context())
	must(t, err)
	r.reach(barrier)
	same(t, []bool{r.logged(inBulk), r.logged("cannot be read in bulk")}, []bool{true, false})
	same(t, len(r.lines), 12002)
}

func TestAChunkCanEndWithItsFirstTransaction(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	r := capture(t, db, createKV)
	r.stop()
	db.Exec(t, "INSERT INTO kv VALUES (1), (2)")
	db.Exec(t, "INSERT INTO kv VALUES (3)")
	must(t, r.init())
	defer func() { must(t, r.Destroy()) }()
	s := r.session.Load()
	reader, err := s.newChunkReader(t.Context())
	must(t, err)
	defer reader.close()
	must(t, reader.copySlot(t.Context(), s.name))
	b := &bulkRead{session: s, decoder: newDecoder(s, r.recorder, r.written.Position, progress{}), readers: [2]*chunkReader{reader}}
	plan := newChunkPlan(r.written.Position, s.slot.Load())
	plan.end, plan.onlyFirst = plan.head, true
	must(t, b.readChunks(t.Context(), t.Context(), plan))
	same(t, r.lines, []string{"c kv (1,NULL)", "c kv (2,NULL)", "c kv (3,NULL)"})
	same(t, plan.start > r.positions[0] && plan.start < r.positions[2], true)
}

func TestTheStreamDoesNotDecodeAgainWhatWasReadInBulk(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	r := capture(t, db, createPadded)
	r.stop()
	db.Exec(t, "CHECKPOINT") // each is a place to restart from
	db.Exec(t, backlog)
	end := db.Value(t, "SELECT pg_current_wal_lsn()::text")
	db.Exec(t, "CHECKPOINT")
	must(t, r.init())
	defer func() { must(t, r.Destroy()) }()
	s := r.session.Load()
	d := newDecoder(s, r.recorder, r.written.Position, progress{})
	must(t, s.readInBulk(t.Context(), d))
	same(t, db.Value(t, "SELECT "+r.slotHas("confirmed_flush_lsn < '"+end+"'")), "true")

	must(t, r.SaveCheckpoint(t.Context(), r.written, false))
	s.bringForward(t.Context(), d.position)
	same(t, db.Value(t, "SELECT "+r.slotHas("restart_lsn >= '"+end+"'")), "true")
	same(t, db.Value(t, "SELECT "+r.slotHas("confirmed_flush_lsn::text")), lsn(r.written.Position))
}
