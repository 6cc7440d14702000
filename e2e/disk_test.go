package e2e

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestDamagedBlockIsReportedAndNeverApplied(t *testing.T) {
	t.Parallel()
	p := newPair(t, pg, pg)
	proxy := testdb.NewProxy(t, p.Target.Server.Addr)
	p.To = p.Target.URLVia(proxy)
	p.Source.Exec(t, paddedTable)
	process := p.Follow()
	proxy.Cut()
	const marker = "this text is about to be damaged"
	p.Source.Exec(t, "INSERT INTO kv VALUES (1, 0, '"+marker+strings.Repeat(".", 1500)+"')")
	p.Source.Exec(t, "INSERT INTO kv VALUES (2, 0, '')")
	process.WaitStatus(t, "the rows to be queued", func(s testnode.Status) bool { return s.Listener().QueuedEvents == 2 })
	process.Stop(t)

	damaged := false
	testdb.Must(p, filepath.WalkDir(p.Node.DataDir(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		if at := bytes.Index(data, []byte(marker)); at >= 0 {
			data[at], damaged = 'T', true
			return os.WriteFile(path, data, 0o600)
		}
		return err
	}))
	if !damaged {
		t.Fatal("no file of the data directory holds the row")
	}
	proxy.Restore()
	p.Once().Expect(t, 1, "damaged", "sqlsync teardown", "--existing replace")
	p.Expect("SELECT id FROM kv", "")
	p.startOver()
}

func TestFullDiskPausesCaptureAndLosesNothing(t *testing.T) {
	inDirections(t, []direction{{pg, pg}, {ma, pg}, {li, pg}}, func(p *pair) {
		testdb.Must(p, os.Mkdir(p.Node.DataDir(), 0o700))
		if output, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=100m,mode=700", "tmpfs", p.Node.DataDir()).CombinedOutput(); err != nil {
			p.Skipf("cannot mount a small file system: %v: %s", err, output)
		}
		p.Cleanup(func() { testdb.Must(p, exec.Command("umount", p.Node.DataDir()).Run()) })
		p.Source.Exec(p, kvRows)
		process := p.Follow()

		filler := filepath.Join(p.Node.DataDir(), "filler")
		if os.WriteFile(filler, make([]byte, 100<<20), 0o600) == nil {
			p.Fatal("the disk did not fill")
		}
		p.Source.Exec(p, "INSERT INTO kv VALUES (3, 30)")
		process.WaitHolding(p, "disk", "free")
		// The source must not have been told that it may forget the row.
		process.Kill()
		process = p.Sync()
		testdb.Eventually(p, "the node to start, or to refuse", func() error {
			if !process.Exited() && !strings.Contains(process.Log(), "serving the status") {
				return errors.New("it has done neither")
			}
			return nil
		})
		if process.Exited() {
			// The queue's reserve was spent before the kill, so there is no room to recover it.
			process.Exit(p).Expect(p, 1, "disk", "free", "nothing is lost")
			testdb.Must(p, os.Remove(filler))
			process = p.Sync()
		} else {
			process.WaitHolding(p, "disk", "free")
			testdb.Must(p, os.Remove(filler))
		}
		process.Wait(p)
		p.Equal()
	})
}
