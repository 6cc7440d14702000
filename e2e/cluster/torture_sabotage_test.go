package cluster_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// sabotages each break a promise, by replacing some text in a file of the product.
var sabotages = map[string]struct{ file, sound, broken, complaint string }{
	"the queue is not synced": {
		"eventqueue/segment.go", "WithSyncWrites(true)", "WithSyncWrites(false)",
		"gave up waiting for|the recorder",
	},
	"a batch is committed in two halves": {
		"dbsync/stream.go", "err := s.writeAll(ctx, batch, s.writeFastest)",
		"if half := len(batch.Events) / 2; begins && !batch.Continues && s.writeAll(ctx, event.Batch{Events: batch.Events[:half]}, s.writeFastest) == nil " +
			"{ batch.Events = batch.Events[half:] }; err := s.writeAll(ctx, batch, s.writeFastest)",
		"the totals of accounts",
	},
	"a transaction is skipped now and then": {
		"internal/dispatch/batch.go", "if wanted && ", "if wanted && e.Transaction.Position%211 != 0 && ",
		`tick \d+ was due|the totals of accounts`,
	},
}

// At the usual size, this only proves that each sabotage still fits the product.
func TestSabotageIsCaught(t *testing.T) {
	for name, s := range sabotages {
		t.Run(name, func(t *testing.T) {
			must := (&cluster{T: t}).must
			path, err := filepath.Abs(filepath.Join("../..", s.file))
			must(err)
			code, err := os.ReadFile(path)
			must(err)
			if n := strings.Count(string(code), s.sound); n != 1 {
				t.Fatalf("%s holds %q %d times", s.file, s.sound, n)
			}
			if !testdb.Full() {
				return
			}
			t.Parallel()
			dir := t.TempDir()
			overlay, err := json.Marshal(map[string]map[string]string{"Replace": {path: dir + "/broken.go"}})
			must(err)
			must(os.WriteFile(dir+"/overlay.json", overlay, 0o600))
			must(os.WriteFile(dir+"/broken.go", []byte(strings.Replace(string(code), s.sound, s.broken, 1)), 0o600))
			if output, err := exec.Command("go", "build", "-overlay", dir+"/overlay.json", "-o", dir+"/sqlsync", "../../cmd/sqlsync").CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, output)
			}
			run := exec.Command(os.Args[0], "-test.run", "^TestTorture$/^postgres$")
			run.Env = append(os.Environ(), "SQLSYNC_TEST_BINARY="+dir+"/sqlsync", durationVariable+"=1m")
			output, err := run.CombinedOutput()
			complaint := regexp.MustCompile(".*(" + s.complaint + ").{0,200}").Find(output)
			if err == nil || complaint == nil {
				t.Fatalf("the torture did not find it (%v):\n%s", err, output)
			}
			t.Logf("%s", complaint)
		})
	}
}
