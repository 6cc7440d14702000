package arbiter_test

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/cluster"
	"github.com/sqlsync-io/sqlsync/cluster/election"
	"github.com/sqlsync-io/sqlsync/internal/arbiter"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

const patient = 30 * time.Second

var (
	servers = []testdb.Engine{testdb.Postgres, testdb.MySQL, testdb.MariaDB}
	engines = append([]testdb.Engine{testdb.SQLite}, servers...)
	none    election.Lease
)

func on(t *testing.T, engines []testdb.Engine, test func(*testing.T, *testdb.Database)) {
	for _, engine := range engines {
		t.Run(string(engine), func(t *testing.T) { test(t, testdb.New(t, engine)) })
	}
}

func open(t *testing.T, url, group string) *arbiter.Arbiter {
	t.Helper()
	a, err := arbiter.New(arbiter.Config{URL: url, Cluster: `it's \ ünï`, Group: group})
	check(t, err)
	a.SetTimeout(patient)
	t.Cleanup(func() { check(t, a.Close()) })
	return a
}

var check = testdb.Must

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), testdb.Password) {
		t.Fatalf("got %v, want an error with %q and no password", err, words)
	}
}

func heldBy(node string) election.Lease {
	return election.Lease{Epoch: 1, Holder: election.ID{Name: node, Instance: node + "1"}, Stream: "0123456789abcdef"}
}

func swap(t *testing.T, a *arbiter.Arbiter, old, next election.Lease, record []byte) election.Lease {
	t.Helper()
	written, err := a.Swap(t.Context(), old, next, time.Hour, record)
	check(t, err)
	return written
}

func read(t *testing.T, a *arbiter.Arbiter) (election.Lease, time.Duration) {
	t.Helper()
	lease, remaining, err := a.Read(t.Context())
	check(t, err)
	return lease, remaining
}

func hasTable(db *testdb.Database) bool {
	_, err := db.Query("SELECT 1 FROM sqlsync_leases")
	return err == nil
}

func TestLeaseComesBackAsWrittenAndLapses(t *testing.T) {
	on(t, engines, func(t *testing.T, db *testdb.Database) {
		a := open(t, db.URL, "shop")
		if lease, _ := read(t, a); lease.Exists() || hasTable(db) {
			t.Fatalf("reading found %+v, or made the table", lease)
		}
		next := heldBy(`a'"\?😀`)
		next.Standby, next.Started, next.Released, next.Delivered, next.State = "b", true, 1<<64-1, 7, []byte{0, 0xff}
		written := swap(t, a, none, next, nil)
		if lease, remaining := read(t, a); !reflect.DeepEqual(lease, written) || remaining > time.Hour || remaining < 50*time.Minute {
			t.Fatalf("read %+v with %s left, wrote %+v", lease, remaining, written)
		}
		if lease, _ := read(t, open(t, db.URL, "Shop")); lease.Exists() {
			t.Fatal("another group sees the lease")
		}
		_, err := a.Swap(t.Context(), written, written, 20*time.Millisecond, nil)
		check(t, err)
		testdb.Eventually(t, "the lease lapses", func() error {
			if _, remaining := read(t, a); remaining >= 0 {
				return fmt.Errorf("%s left", remaining)
			}
			return nil
		})
	})
}

func TestOneOfSeveralRacersWins(t *testing.T) {
	on(t, engines, func(t *testing.T, db *testdb.Database) {
		var racers []*arbiter.Arbiter
		for range 5 {
			racers = append(racers, open(t, db.URL, "shop"))
			read(t, racers[len(racers)-1])
		}
		for round := range 4 { // in the first there is no table
			old, _ := read(t, racers[0])
			errs := make([]error, len(racers))
			var racing sync.WaitGroup
			for i, a := range racers {
				racing.Go(func() { _, errs[i] = a.Swap(t.Context(), old, heldBy(fmt.Sprint(i)), time.Hour, nil) })
			}
			racing.Wait()
			lease, _ := read(t, racers[0])
			for i, err := range errs {
				if won := lease.Holder.Name == fmt.Sprint(i); won && err != nil || !won && !errors.Is(err, cluster.ErrChanged) {
					t.Fatalf("round %d, won by %s: racer %d got %v", round, lease.Holder.Name, i, err)
				}
			}
		}
	})
}

func TestRecordChangesOnlyWithItsLease(t *testing.T) {
	on(t, engines, func(t *testing.T, db *testdb.Database) {
		a, large := open(t, db.URL, "shop"), bytes.Repeat([]byte("ü'\\\x00"), 50_000)
		stale := swap(t, a, none, heldBy("a"), []byte("first"))
		lease := swap(t, a, stale, stale, large)
		if _, err := a.Swap(t.Context(), stale, stale, time.Hour, []byte("stale")); !errors.Is(err, cluster.ErrChanged) {
			t.Fatalf("a stale write: %v", err)
		}
		swap(t, a, lease, lease, nil)
		lease, _ = read(t, a)
		if record, err := a.Record(t.Context(), lease); err != nil || !bytes.Equal(record, large) {
			t.Fatalf("the record has %d bytes: %v", len(record), err)
		}
		swap(t, a, lease, lease, []byte("last"))
		if rows := db.Value(t, "SELECT COUNT(*) FROM sqlsync_leases"); rows != "2" {
			t.Fatalf("%s rows, want the lease and one record", rows)
		}
	})
}

func TestTableGoesWithTheLastLease(t *testing.T) {
	on(t, engines, func(t *testing.T, db *testdb.Database) {
		shop, billing := open(t, db.URL, "shop"), open(t, db.URL, "billing")
		check(t, shop.Remove(t.Context()))
		old := swap(t, shop, none, heldBy("a"), []byte("record"))
		kept := swap(t, billing, none, heldBy("a"), nil)
		check(t, shop.Remove(t.Context()))

		// The row is made again with the same revision, but is not the old holder's.
		swap(t, shop, none, heldBy("b"), nil)
		if _, err := shop.Swap(t.Context(), old, old, time.Hour, nil); !errors.Is(err, cluster.ErrChanged) {
			t.Fatalf("renewing a removed lease: %v", err)
		}
		if err := shop.Withdraw(t.Context(), old); !errors.Is(err, cluster.ErrChanged) {
			t.Fatalf("withdrawing another's lease: %v", err)
		}
		check(t, shop.Remove(t.Context()))
		check(t, billing.Withdraw(t.Context(), kept))
		if hasTable(db) {
			t.Fatal("the table is left")
		}
		if _, err := billing.Swap(t.Context(), kept, kept, time.Hour, nil); !errors.Is(err, cluster.ErrChanged) {
			t.Fatalf("renewing without a table: %v", err)
		}
	})
}

func TestUnreadableLeaseIsRefused(t *testing.T) {
	db := testdb.New(t, testdb.SQLite)
	a := open(t, db.URL, "shop")
	swap(t, a, none, heldBy("a"), nil)
	for change, remedy := range map[string]string{"format = 2": "newer sqlsync", "format = 1, body = '{'": "DELETE FROM"} {
		db.Exec(t, "UPDATE sqlsync_leases SET "+change)
		_, _, err := a.Read(t.Context())
		wantError(t, err, remedy)
	}
}

func TestMissingFileIsMadeOnlyIfAllowed(t *testing.T) {
	dir := t.TempDir()
	_, _, err := open(t, "sqlite:"+filepath.Join(dir, "leases.db"), "shop").Read(t.Context())
	wantError(t, err, "check the path")
	a, err := arbiter.New(arbiter.Config{URL: "sqlite:leases.db", Dir: dir, Create: true})
	check(t, err)
	a.SetTimeout(patient)
	swap(t, a, none, heldBy("a"), nil)
	check(t, a.Close())
}

func TestLockedLeaseFailsAndRecovers(t *testing.T) {
	on(t, engines, func(t *testing.T, db *testdb.Database) {
		a := open(t, db.URL, "shop")
		lease := swap(t, a, none, heldBy("a"), nil)
		tx, err := db.DB.Begin()
		check(t, err)
		_, err = tx.Exec("UPDATE sqlsync_leases SET expires_ms = expires_ms + 1")
		check(t, err)
		a.SetTimeout(time.Second)
		_, err = a.Swap(t.Context(), lease, lease, time.Hour, nil)
		a.SetTimeout(patient)
		check(t, tx.Rollback())
		wantError(t, err, "lock")
		testdb.Eventually(t, "the lease is renewed", func() error {
			lease, _ = read(t, a)
			_, err := a.Swap(t.Context(), lease, lease, time.Hour, nil)
			return err
		})
	})
}

func TestBrokenConnectionIsReplaced(t *testing.T) {
	on(t, servers, func(t *testing.T, db *testdb.Database) {
		proxy := testdb.NewProxy(t, db.Server.Addr)
		plain := map[bool]string{true: "?sslmode=disable", false: "?ssl-mode=disabled"}[db.Engine.IsPostgres()]
		a := open(t, db.URLVia(proxy)+plain, "shop")
		lease := swap(t, a, none, heldBy("a"), nil)

		proxy.Freeze()
		a.SetTimeout(time.Second)
		_, _, err := a.Read(t.Context())
		a.SetTimeout(patient)
		wantError(t, err, "gave no answer")
		read(t, a)

		// A write whose answer is lost must not pass for one that found the lease changed.
		proxy.LoseAnswer(regexp.MustCompile("UPDATE sqlsync_leases"))
		_, err = a.Swap(t.Context(), lease, lease, time.Hour, nil)
		wantError(t, err, "can be reached")
		if now, _ := read(t, a); now.Revision != lease.Revision+1 {
			t.Fatalf("revision %d follows %d", now.Revision, lease.Revision)
		}
		proxy.Cut()
	})
}

func TestMissingPrivilegeNamesTheRemedy(t *testing.T) {
	on(t, servers, func(t *testing.T, db *testdb.Database) {
		user := "reader_" + db.Name
		if db.Engine.IsPostgres() {
			db.Exec(t, fmt.Sprintf("CREATE USER %s PASSWORD '%s'", user, testdb.Password))
		} else {
			db.Exec(t, fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'; GRANT SELECT ON %s.* TO %[1]s", user, testdb.Password, db.Name))
		}
		_, err := open(t, db.URLAs(user, testdb.Password), "shop").Swap(t.Context(), none, heldBy("a"), time.Hour, nil)
		wantError(t, err, "let the user create")
	})
}

func TestSeveralHostsFollowThePrimary(t *testing.T) {
	for _, engine := range []testdb.Engine{testdb.Postgres, testdb.MariaDB} {
		t.Run(string(engine), func(t *testing.T) {
			second, first := testdb.New(t, engine), testdb.Start(t, engine, testdb.Options{})
			old := first.NewDatabase(t)
			old.Exec(t, "CREATE DATABASE leases")
			second.Exec(t, "DROP DATABASE IF EXISTS leases")
			second.Exec(t, "CREATE DATABASE leases")
			a := open(t, strings.Replace(first.URL("leases"), first.Addr, first.Addr+","+second.Server.Addr, 1), "shop")
			swap(t, a, none, heldBy("a"), nil)

			if engine.IsPostgres() {
				old.Exec(t, "ALTER SYSTEM SET default_transaction_read_only = on")
				old.Exec(t, "SELECT pg_reload_conf()")
			} else {
				old.Exec(t, "SET GLOBAL read_only = 1")
			}
			promoted := open(t, second.Server.URL("leases"), "shop")
			testdb.Eventually(t, "the lease is written to the new primary", func() error {
				lease, _ := read(t, a)
				_, err := a.Swap(t.Context(), lease, heldBy("a"), time.Hour, nil)
				if there, _ := read(t, promoted); !there.Exists() {
					return errors.Join(errors.New("it is not there"), err)
				}
				return nil
			})
		})
	}
}
