package mysql

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/binlog"
)

// withReplica gives the test a stream whose URL lists a replica before its primary.
func withReplica(t *testing.T, test func(t *testing.T, f *follower, primary, replica *testdb.Database)) {
	for _, engine := range []testdb.Engine{testdb.MySQL, testdb.MariaDB} {
		t.Run(string(engine), func(t *testing.T) {
			primary := testdb.Start(t, engine, testdb.Options{}).NewDatabase(t)
			primary.Exec(t, createKV)
			replica := primary.StartReplica(t)
			f := newFollower(t, replica.URLWith(primary), "kv")
			must(t, f.start())
			test(t, f, primary, replica)
		})
	}
}

func TestTheLogOfAnotherServerAtTheSameAddressIsNotRead(t *testing.T) {
	db, other := testdb.New(t, testdb.MariaDB), testdb.New(t, testdb.MySQL)
	proxy := testdb.NewProxy(t, db.Server.Addr)
	connector, err := New(newFollower(t, db.URLVia(proxy), "kv").config)
	must(t, err)
	_, err = connected(t.Context(), connector, func(conn *mysql.Conn) (struct{}, error) {
		proxy.Redirect(other.Server.Addr)
		return struct{}{}, withDump(t.Context(), conn.Endpoint, "", binlog.FirstOffset, func(*binlog.Reader) error { return nil })
	})
	wantError(t, err, func(err error) bool { return retriable(err) && strings.Contains(err.Error(), "has just moved") })
}

func positionsOf(events []event.Event) (positions []event.Position) {
	for _, e := range events {
		positions = append(positions, e.Transaction.Position)
	}
	return positions
}

func TestNodesFollowAPromotionWithTheSamePositions(t *testing.T) {
	withReplica(t, func(t *testing.T, f *follower, primary, replica *testdb.Database) {
		beside, late := newFollower(t, f.config.URL, "kv"), newFollower(t, f.config.URL, "kv")
		f.expect()
		beside.written, late.written = f.checkpoint(), f.checkpoint()
		must(t, beside.start())
		primary.Exec(t, "INSERT INTO kv VALUES (1, 0); FLUSH LOCAL BINARY LOGS; INSERT INTO kv VALUES (2, 0)")
		want := positionsOf(f.expect("c kv 1,0", "c kv 2,0"))
		if got := positionsOf(beside.expect("c kv 1,0", "c kv 2,0")); !slices.Equal(got, want) {
			t.Errorf("a second reader has positions %v, want %v", got, want)
		}

		primary.Demote(t)
		demoted := func(err error) bool { return retriable(err) && errors.Is(err, dialect.ErrNotPrimary) }
		wantError(t, f.failure(), demoted)
		wantError(t, f.start(), demoted)
		primary.Exec(t, "INSERT INTO kv VALUES (3, 0)")
		primary.AwaitReplica(t, replica)
		replica.Promote(t)
		replica.Exec(t, "INSERT INTO kv VALUES (4, 0)")
		must(t, f.start())
		want = append(want, positionsOf(f.expect("c kv 3,0", "c kv 4,0"))...)

		late.config.URL = primary.URLWith(replica)
		must(t, late.start())
		if got := positionsOf(late.expect("c kv 1,0", "c kv 2,0", "c kv 3,0", "c kv 4,0")); !slices.Equal(got, want) {
			t.Errorf("the promoted server has positions %v, want %v", got, want)
		}
		if snapshot, rows := copyOf(t, f.Connector, "kv"); len(rows) != 4 || snapshot.Position() != want[3] {
			t.Errorf("a copy has %d rows at %d", len(rows), snapshot.Position())
		}
	})
}

func TestADivergedReplicaIsRefusedHoweverFarItGoes(t *testing.T) {
	withReplica(t, func(t *testing.T, f *follower, primary, replica *testdb.Database) {
		replica.Exec(t, "STOP REPLICA")
		primary.Exec(t, "INSERT INTO kv VALUES (1, 0); INSERT INTO kv VALUES (2, 0)")
		f.expect("c kv 1,0", "c kv 2,0")
		primary.Server.Crash(t)
		wantError(t, f.failure(), retriable)
		replica.Promote(t)
		for id := range 4 {
			wantBroken(t, f.start(), "promoted while it lagged")
			replica.Exec(t, fmt.Sprintf("INSERT INTO kv VALUES (%d, 1)", id))
		}
	})
}
