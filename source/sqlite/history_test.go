package sqlite

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestQuietSourceIsReleasedAndNumbersGoOn(t *testing.T) {
	s := capture(t, kv)
	s.expect("INSERT INTO kv VALUES (1,1)", "kv >1,1")
	must(t, s.SaveCheckpoint(t.Context(), s.recorder.reached(), false))
	testdb.Eventually(t, "the change table is emptied", func() error {
		if left := s.db.Value(t, "SELECT count(*) + count(v0) FROM "+s.names.changes); left != "1" || s.RetainedBytes() != 0 {
			return fmt.Errorf("%s rows and values are left", left)
		}
		return nil
	})
	s.stop()
	s.db.Client(t, "INSERT INTO kv VALUES (2,2)")
	must(t, s.start())
	s.expect("", "kv >2,2")
}

func TestAnotherHistoryIsRefusedUntouched(t *testing.T) {
	refused := func(s *stream, want string) {
		t.Helper()
		before := s.db.Client(t, ".dump")
		if err := s.start(); !connection.IsFatal(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
		if s.db.Client(t, ".dump") != before {
			t.Error("the file was changed")
		}
	}
	s, backup := capture(t, kv), filepath.Join(t.TempDir(), "backup.db")
	s.db.Client(t, ".backup "+backup)
	s.expect("INSERT INTO kv VALUES (1,1)", "kv >1,1")
	s.stop()

	other := newStream(t, testdb.New(t, testdb.SQLite), "ab12", "*")
	other.checkpoint = s.checkpoint
	refused(other, "made for another source")

	s.db.Client(t, ".restore "+backup)
	refused(s, "restored from a backup")
	s.db.Client(t, "INSERT INTO kv VALUES (1,1), (2,2)")
	refused(s, "restored from a backup")
	s.db.Client(t, "DROP TABLE "+s.names.changes)
	refused(s, "lost sqlsync's change table")
}

func TestLastTeardownRestoresTheFile(t *testing.T) {
	first := capture(t, kv)
	second := newStream(t, first.db, "cd34", "kv")
	must(t, second.start())
	first.expect("REPLACE INTO kv VALUES (1,1), (1,2)", "kv >1,1", "kv 1,1>", "kv >1,2")
	second.expect("", "kv >1,1", "kv 1,1>", "kv >1,2")
	first.stop()
	second.stop()
	for i, want := range []string{"wal\n13", "delete\n0"} {
		_, err := []*stream{first, second}[i].Teardown(t.Context())
		must(t, err)
		if got := first.db.Client(t, "PRAGMA journal_mode; SELECT count(*) FROM sqlite_master WHERE name LIKE 'sqlsync%'"); got != want {
			t.Errorf("after teardown %d: %q", i+1, got)
		}
	}
}

func TestCopyOnlyChangesNothing(t *testing.T) {
	db := testdb.New(t, testdb.SQLite)
	db.Client(t, kv+"INSERT INTO kv VALUES (1,2)")
	before, err := os.ReadFile(db.Name)
	must(t, err)
	s := newStream(t, db, "ab12", "*")
	s.config.CopyOnly = true
	snapshot, err := s.Snapshot(t.Context(), []event.TableName{{Name: "kv"}, {Name: "gone"}})
	must(t, err)
	if rows := snapshot.Tables()[0].EstimatedRows; rows != 1 {
		t.Errorf("the snapshot expects %d rows", rows)
	}
	copied := modelOf(t, snapshot)
	after, err := os.ReadFile(db.Name)
	must(t, err)
	if len(copied) != 1 || copied["kv 1,2"] != 1 || !bytes.Equal(before, after) {
		t.Errorf("copied %v; the file is the same: %v", copied, bytes.Equal(before, after))
	}
}

func TestSnapshotsBesideAMovingStreamFindNoGap(t *testing.T) {
	s := capture(t, "CREATE TABLE kv (id INTEGER PRIMARY KEY)")
	var copies errgroup.Group
	for range 8 {
		copies.Go(func() error {
			for range 120 {
				snapshot, err := s.Snapshot(t.Context(), []event.TableName{{Name: "kv"}})
				if err == nil {
					err = snapshot.Close()
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	must(t, copies.Wait())
}
