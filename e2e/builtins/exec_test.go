package builtins_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
	"github.com/sqlsync-io/sqlsync/listener"
)

type childSink struct {
	t            *testing.T
	dir, timeout string
}

func newChildSink(t *testing.T, timeout string) *childSink {
	return &childSink{t, t.TempDir(), timeout}
}

func (c *childSink) params() string {
	script, err := filepath.Abs("testdata/child.py")
	testdb.Must(c.t, err)
	return fmt.Sprintf("{command: [python3, %q, %q], timeout: %s}", script, c.dir, c.timeout)
}

func (c *childSink) received() (all []envelope) {
	for _, line := range testnode.Lines[batch](c.t, filepath.Join(c.dir, "batches")) {
		all = append(all, line.Events...)
	}
	return all
}

func (c *childSink) set(behaviour string, on bool) {
	if path := filepath.Join(c.dir, behaviour); on {
		testdb.Must(c.t, os.WriteFile(path, nil, 0o600))
	} else {
		testdb.Must(c.t, os.RemoveAll(path))
	}
}

func (c *childSink) fail()  { c.set("exit", true) }
func (c *childSink) stall() { c.set("hang", true) }

func (c *childSink) mend() {
	c.set("exit", false)
	c.set("hang", false)
}

// script opens a listener whose child is a shell script in dir.
func script(t *testing.T, dir, text, more string) subject {
	testdb.Must(t, os.WriteFile(filepath.Join(dir, "child.sh"), []byte(text), 0o600))
	return open(t, dir, "exec", "{command: [sh, child.sh, '$HOME; *']"+more+"}")
}

func TestOnlyOkAcknowledgesALine(t *testing.T) {
	for answer, want := range map[string]string{
		`ok`: "", `{"ok": true}`: "",
		`{"error":"later"}`: "answered: later", `{"error":"never","bad_data":true}`: "answered: never",
		``: "no answer", `{}`: "no answer", `{"ok":false}`: "no answer", `{"ok":true,"error":"x"}`: "no answer", `debugging`: `"debugging"`,
	} {
		err := script(t, t.TempDir(), "while read -r line; do echo '"+answer+"'; done", "").send(inserts(1, 2, 0)...)
		if want == "" {
			testdb.Must(t, err)
		} else if fails(t, err, want); listener.IsBadData(err) != strings.Contains(answer, "bad_data") {
			t.Errorf("%s gave %#v", answer, err)
		}
	}
}

func TestOneChildGetsAllLinesItsArgumentsAsTextAndNoKey(t *testing.T) {
	key, dir := crypto.GenerateKey().Reveal(), t.TempDir()
	for name, value := range map[string]string{"SQLSYNC_KEY": key, "CLUSTER_KEY": key, "SQLSYNC_TOKEN": "the-token", "INHERITED": "yes"} {
		t.Setenv(name, value)
	}
	l := script(t, dir, `env >>started; echo "$1" >>started; while read -r line; do printf '%s\n' "$line" >>lines; echo ok; done`, ", env: {OWN: b}")
	testdb.Must(t, l.send(inserts(1, 2, 0)...))
	testdb.Must(t, l.send(inserts(3, 3, 0)...))
	testdb.Must(t, l.Listener.(io.Closer).Close())

	started := testnode.Read(t, dir, "started")
	testnode.Mentions(t, started, "INHERITED=yes", "OWN=b", "SQLSYNC_GROUP=g", "SQLSYNC_LISTENER=l", "\n$HOME; *\n")
	if strings.Contains(started, key) || strings.Contains(started, "the-token") || strings.Count(started, "OWN=b") != 1 {
		t.Error("the child got a secret, or was started twice")
	}
	lines := testnode.Lines[batch](t, filepath.Join(dir, "lines"))
	if requireIDs(t, append(lines[0].Events, lines[1].Events...), 1, 3); lines[0].Epoch != 7 {
		t.Errorf("the epoch is %d", lines[0].Epoch)
	}
}

func TestAChildThatReadsNothingIsKilled(t *testing.T) {
	l := script(t, t.TempDir(), "exec sleep 600", ", timeout: 100ms")
	fails(t, l.send(inserts(1, 20, len(bulk))...), "hangs")
	l.requireState(connection.Polling)
}

func TestWhatAChildLeavesBehindIsKilled(t *testing.T) {
	dir := t.TempDir()
	testdb.Must(t, syscall.Mkfifo(filepath.Join(dir, "held"), 0o600))
	released := make(chan error)
	go func() {
		_, err := os.ReadFile(filepath.Join(dir, "held"))
		released <- err
	}()
	l := script(t, dir, "exec 3>held; sleep 600 & exit 3", "")
	fails(t, l.send(inserts(1, 1, 0)...), "exit status 3")
	testdb.Must(t, <-released)
}

func TestAMissingProgramIsNamed(t *testing.T) {
	err := open(t, t.TempDir(), "exec", "{command: [./absent]}").send(inserts(1, 1, 0)...)
	if fails(t, err, "./absent", "params.command"); !errors.Is(err, os.ErrNotExist) {
		t.Error(err)
	}
}
