package formats

import (
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/client"
	"github.com/sqlsync-io/sqlsync/cluster/election"
	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testformat"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
	"github.com/sqlsync-io/sqlsync/listener"
	"github.com/sqlsync-io/sqlsync/listener/listenertest"
	"github.com/sqlsync-io/sqlsync/listener/sqlconn"
)

func TestGoldenKeyAndPassword(t *testing.T) {
	const password = "pass wörd:@/"
	keys := func(s *site) *crypto.Keyring {
		keys, err := crypto.ParseKeyring(testnode.Read(s, s.dir, keyFile))
		testdb.Must(s, err)
		return keys
	}
	checkSite(t, "crypto", func(s *site) {
		s.addKey()
		testnode.Write(s, s.dir, "password.txt", keys(s).Encrypt(password)+"\n")
	}, func(s *site) {
		ring := keys(s)
		if got, err := ring.Decrypt(testnode.Read(s, s.dir, "password.txt")); got != password || err != nil {
			s.Errorf("the password is %q: %v", got, err)
		}
		s.note("id %s\nqueue %x\nmask %x\ngossip %x", ring.ID(), ring.QueueKeys(), ring.MaskSecret(), ring.GossipKeys())
	})
}

// bookmarks has each form of one, in the order of a stream.
var bookmarks = []event.Bookmark{
	{Position: 0x16b3748, Table: event.TableName{Schema: "public", Name: "orders"}, Ordinal: 2},
	{Position: 0x16b3748},
	{Position: 1 << 40, Table: event.TableName{Name: "a.b-é ~"}},
	{Position: 1 << 63, Table: event.TableName{Schema: "x.y", Name: "z"}, Ordinal: 1<<32 - 1},
	{Position: 1 << 63, Table: event.TableName{Name: "items"}, Copied: true, Digest: [12]byte{1, 11: 0xff}},
}

func TestGoldenBookmarks(t *testing.T) {
	checkSite(t, "bookmarks", func(s *site) {
		var text strings.Builder
		for _, b := range bookmarks {
			fmt.Fprintln(&text, b)
		}
		testnode.Write(s, s.dir, "bookmarks.txt", text.String())
	}, func(s *site) {
		for text := range strings.FieldsSeq(testnode.Read(s, s.dir, "bookmarks.txt")) {
			b, err := event.ParseBookmark(text)
			testdb.Must(s, err)
			s.note("%d %q %q %d %t %s", b.Position, b.Table.Schema, b.Table.Name, b.Ordinal, b.Copied, hex.EncodeToString(b.Digest[:]))
		}
	})
}

func TestGoldenBookmarkStore(t *testing.T) {
	open := func(s *site) *client.DiskBookmarkStore {
		store, err := client.OpenDiskBookmarkStore(s.path("bookmarks"))
		testdb.Must(s, err)
		s.Cleanup(func() { testdb.Must(s, store.Close()) })
		return store
	}
	checkSite(t, "bookmark-store", func(s *site) {
		store := open(s)
		for _, name := range []string{"billing", "reset"} {
			for i, b := range bookmarks[:4] {
				_, err := store.Received(name, b)
				if testdb.Must(s, err); i != 2 {
					testdb.Must(s, store.Processed(name, b))
				}
			}
		}
		testdb.Must(s, store.Reset("reset"))
	}, func(s *site) {
		store := open(s)
		for _, name := range []string{"billing", "reset"} {
			b, found, err := store.MostRecent(name)
			testdb.Must(s, err)
			s.note("%s stands at %s, found %t", name, b, found)
			for _, b := range bookmarks[2:4] {
				fresh, err := store.Received(name, b)
				testdb.Must(s, err)
				s.note("%s is fresh: %t", b, fresh)
			}
		}
	})
}

func TestGoldenPublishStore(t *testing.T) {
	open := func(s *site) *client.DiskPublishStore {
		store, err := client.OpenDiskPublishStore(s.path("writes"), 0)
		testdb.Must(s, err)
		s.Cleanup(func() { testdb.Must(s, store.Close()) })
		return store
	}
	checkSite(t, "publish-store", func(s *site) {
		store := open(s)
		for i, op := range []client.Op{client.Upsert, client.Upsert, client.Delete, client.Delete} {
			testdb.Must(s, store.Append(client.Write{Sequence: uint64(i + 1), Op: op, Table: "orders", Row: json.RawMessage(fmt.Sprintf(`{"id":%d}`, i))}))
		}
		testdb.Must(s, store.Discard(1))
		testdb.Must(s, store.Erase(4))
	}, func(s *site) {
		store := open(s)
		s.note("publisher %s, last %d", store.Publisher(), store.Last())
		for _, w := range store.Pending() {
			s.note("%d %s %s %s", w.Sequence, w.Op, w.Table, w.Row)
		}
	})
}

func (s *site) recoveryPoints() *client.SQLRecoveryPoints {
	points, err := client.NewSQLRecoveryPoints(s.Context(), s.Target.DB, event.SQLite, "g")
	testdb.Must(s, err)
	return points
}

func TestGoldenRecoveryPointsInSQL(t *testing.T) {
	checkSite(t, "recovery-points", func(s *site) {
		testdb.Must(s, s.recoveryPoints().Save(s.Context(), "billing", bookmarks[0]))
	}, func(s *site) {
		points := s.recoveryPoints()
		for range 2 {
			b, found, err := points.Load(s.Context(), "billing")
			testdb.Must(s, err)
			s.note("%s, found %t", b, found)
			testdb.Must(s, points.Save(s.Context(), "billing", bookmarks[1]))
		}
	})
}

// resumeListener claims the checkpoint of a listener that keeps it in the target.
func (s *site) resumeListener(epoch uint64) (*sqlconn.Store, listener.Checkpoint, error) {
	params := listenertest.Params(s, "")
	params.Name, params.Stream = "audit", "0123456789abcdef"
	store, err := sqlconn.NewStore(params, sqlconn.Config{URL: s.Target.URL})
	testdb.Must(s, err)
	s.Cleanup(func() { testdb.Must(s, store.Close()) })
	at, err := store.Resume(s.Context(), listener.Claim{Epoch: epoch, Holder: "golden"})
	return store, at, err
}

func TestGoldenListenerCheckpoint(t *testing.T) {
	advance := func(s *site, epoch uint64, to event.Position) {
		store, at, err := s.resumeListener(epoch)
		testdb.Must(s, err)
		s.note("at %d, proof %q", at.Position, at.Proof)
		testdb.Must(s, store.Apply(s.Context(), event.Batch{Position: to, Proof: fmt.Sprint("of ", to)}, func(*sql.Conn) error { return nil }))
	}
	checkSite(t, "listener-checkpoint", func(s *site) { advance(s, 5, 1<<40) }, func(s *site) {
		_, _, err := s.resumeListener(4)
		if superseded := (listener.SupersededError{}); !errors.As(err, &superseded) || superseded.Epoch != 5 {
			s.Errorf("a claim of an earlier epoch gives %v", err)
		}
		advance(s, 5, 1<<41)
		advance(s, 6, 1<<42)
	})
}

func TestGoldenRecords(t *testing.T) {
	testformat.Records{
		"table":      reflect.TypeFor[event.Table](),
		"alteration": reflect.TypeFor[event.Alteration](),
		"lease":      reflect.TypeFor[election.Lease](),
	}.Check(t, "common-records")
}
