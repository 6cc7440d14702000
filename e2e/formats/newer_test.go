package formats

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/sqlsync-io/sqlsync/client"
	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testformat"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

const (
	// future is a version that no format has reached.
	future = 99
	// parcelChecksum is where that of a parked transaction's header lies.
	parcelChecksum = 42
)

// edit changes each file that a pattern matches.
func (s *site) edit(pattern string, change func(data []byte) []byte) {
	paths, err := filepath.Glob(s.path(pattern))
	if err != nil || len(paths) == 0 {
		s.Fatalf("no file matches %s: %v", pattern, err)
	}
	for _, path := range paths {
		testnode.Write(s, filepath.Dir(path), filepath.Base(path), string(change([]byte(testnode.Read(s, path)))))
	}
}

// renumber changes the version that follows a text.
func renumber(before string) func([]byte) []byte {
	return func(data []byte) []byte {
		return regexp.MustCompile("("+before+`)\d+`).ReplaceAll(data, fmt.Append([]byte("${1}"), future))
	}
}

// renumberSummed changes a first byte, and the checksum that lies at an offset, or last if that is zero.
func renumberSummed(offset int) func([]byte) []byte {
	return func(data []byte) []byte {
		end := cmp.Or(offset, len(data)-crc32.Size)
		data[0] = future
		binary.BigEndian.PutUint32(data[end:], crc32.Checksum(data[:end], crc32.MakeTable(crc32.Castagnoli)))
		return data
	}
}

// fails returns what a node says as it fails to start.
func (s *site) fails() string {
	result := s.run().Exit(s)
	if result.Code == 0 {
		s.Error("the node has ended well")
	}
	return result.Stderr
}

func TestANewerFormatIsRefusedWithItsRemedy(t *testing.T) {
	t.Parallel()
	inFile := func(pattern string, change func([]byte) []byte) func(*site) string {
		return func(s *site) string {
			s.edit(pattern, change)
			return s.fails()
		}
	}
	said := func(_ any, err error) string { return fmt.Sprint(err) }
	const writer = "run the version that wrote it"
	for _, c := range []struct {
		name, set    string
		try          func(*site) string
		what, remedy string
	}{
		{"stream file", "node", inFile("sqlsync-data/groups/g/stream.json", renumber(`"version":`)), "stream.json has format version 99", "newer sqlsync"},
		{"segment list", "node", inFile(queueDir+"/segments", renumberSummed(0)), "segments has format 99", writer},
		{"cursors", "node", inFile(queueDir+"/cursors", renumberSummed(0)), "cursors has format 99", writer},
		{"letters", "node", inFile(queueDir+"/letters", renumberSummed(0)), "letters has format 99", writer},
		{"parked transaction", "node", inFile(queueDir+"/parked/*", renumberSummed(parcelChecksum)), "has format 99", writer},
		{"key for masks", "node", inFile("sqlsync-data/mask.key", renumber("sqlsync-key")), "mask.key has a format that this sqlsync does not read", "newer sqlsync"},
		{"capture tables", "node", func(s *site) string {
			state := s.Source.Value(s, "SELECT name FROM sqlite_master WHERE name GLOB 'sqlsync_*_state'")
			s.Source.Exec(s, fmt.Sprint("UPDATE ", state, " SET version = ", future))
			return s.fails()
		}, "stream has format 99", "version that made it"},
		{"target's records", "node", func(s *site) string {
			s.Target.Exec(s, fmt.Sprint("UPDATE sqlsync_checkpoints SET format = ", future))
			s.run()
			s.listeners("start", "replica")
			s.Process.WaitLog(s, "format")
			return s.Process.Log()
		}, "checkpoint has format 99", "upgrade sqlsync"},
		{"lease", "lease", func(s *site) string {
			s.Source.Exec(s, fmt.Sprint("UPDATE sqlsync_leases SET format = ", future))
			s.joinCluster()
			s.run().WaitLog(s, "format")
			return s.Process.Log()
		}, "has format 99", "newer sqlsync"},
		{"lease's record", "queue", func(s *site) string {
			s.edit("shared.json", renumber(`"version":`))
			return said(eventqueue.ParseShared([]byte(testnode.Read(s, s.dir, "shared.json"))))
		}, "has format 99", "newer sqlsync"},
		{"fingerprints", "poll", func(s *site) string {
			s.edit("sqlsync-data/groups/g/source/*/*.fingerprints", func(data []byte) []byte {
				data[len("sqlsync fingerprints ")] = future
				return data
			})
			return s.run().WaitHolding(s, "format")
		}, "has format version 99", "newer sqlsync"},
		{"encrypted password", "crypto", func(s *site) string {
			s.edit("password.txt", renumber("enc:"))
			return said(crypto.NewKeyring(crypto.GenerateKey()).Decrypt(testnode.Read(s, s.dir, "password.txt")))
		}, "format that this sqlsync does not read", "encrypt-password"},
		{"key", "crypto", func(s *site) string {
			s.edit(keyFile, renumber("sqlsync-key"))
			return said(crypto.ParseKeyring(testnode.Read(s, s.dir, keyFile)))
		}, "format that this sqlsync does not read", "run the version that made it"},
		{"bookmark store", "bookmark-store", func(s *site) string {
			s.edit("bookmarks", renumber(`^sqlsync \D+`))
			return said(client.OpenDiskBookmarkStore(s.path("bookmarks")))
		}, "is not a file of the kind", "version of the client that wrote it"},
		{"publish store", "publish-store", func(s *site) string {
			s.edit("writes", renumber(`^sqlsync \D+`))
			return said(client.OpenDiskPublishStore(s.path("writes"), 0))
		}, "is not a file of the kind", "version of the client that wrote it"},
		{"recovery points", "recovery-points", func(s *site) string {
			s.Target.Exec(s, fmt.Sprint("UPDATE sqlsync_recovery_points SET format = ", future))
			_, _, err := s.recoveryPoints().Load(s.Context(), "billing")
			return fmt.Sprint(err)
		}, "has format 99", "version of the client that wrote it"},
		{"listener's checkpoint", "listener-checkpoint", func(s *site) string {
			s.Target.Exec(s, fmt.Sprint("UPDATE sqlsync_listener_checkpoints SET version = ", future))
			_, _, err := s.resumeListener(6)
			return fmt.Sprint(err)
		}, "has format 99", writer},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			testnode.Mentions(t, c.try(newSite(t, testformat.Newest(t, c.set))), c.what, c.remedy)
		})
	}
}

// A newer record may have any shape, so its version must be read first.
func TestANewerPublicationCommentIsNotTakenForALostOne(t *testing.T) {
	t.Parallel()
	p := testnode.NewPair(t, testdb.Postgres, testdb.SQLite)
	p.Source.Exec(t, "CREATE TABLE items (id int PRIMARY KEY)")
	p.CatchUp()
	p.Source.Exec(t, fmt.Sprintf(`COMMENT ON PUBLICATION %s IS '{"version": %d, "tables": "otherwise"}'`, p.Source.Value(t, "SELECT pubname FROM pg_publication"), future))
	p.Once().Expect(t, 1, "format 99", "newer sqlsync")
}
