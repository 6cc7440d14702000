package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/node"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

const (
	// asCommand makes the test binary run as sqlsync, so that the race detector watches it too.
	asCommand = "SQLSYNC_TEST_AS_COMMAND"
	password  = "hunter2"
	anyPort   = "127.0.0.1:0"
)

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	os.Exit(m.Run())
}

// folder is a working directory in which a test runs commands.
type folder struct {
	*testing.T
	path string
}

func newFolder(t *testing.T) folder {
	t.Parallel()
	return folder{t, t.TempDir()}
}

func (f folder) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f folder) write(name, content string) {
	f.Helper()
	f.must(os.MkdirAll(filepath.Dir(filepath.Join(f.path, name)), 0o700))
	f.must(os.WriteFile(filepath.Join(f.path, name), []byte(content), 0o600))
}

func (f folder) has(name string) bool {
	_, err := os.Stat(filepath.Join(f.path, name))
	return err == nil
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

type process struct {
	folder
	cmd            *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

func (f folder) command(args ...string) *process {
	self, err := os.Executable()
	f.must(err)
	p := &process{folder: f, cmd: exec.Command(self, args...), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = f.path, &p.stdout, &p.stderr
	p.cmd.Env = append(os.Environ(), asCommand+"=1", "TMPDIR="+f.path, "TERM=xterm", "SQLSYNC_TOKEN=", "GORACE=atexit_sleep_ms=0")
	return p
}

func (p *process) start() *process {
	p.Helper()
	p.must(p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // exits reads the code
		close(p.exited)
	}()
	p.Cleanup(func() {
		_ = p.cmd.Process.Kill() // it may have exited
		<-p.exited
	})
	return p
}

func (p *process) String() string {
	return fmt.Sprintf("sqlsync %s\n%s%s", strings.Join(p.cmd.Args[1:], " "), &p.stdout, &p.stderr)
}

// exits waits for the process to end with a code, having printed all the phrases, and neither a
// password nor a stack trace.
func (p *process) exits(code int, phrases ...string) *process {
	p.Helper()
	testdb.Eventually(p, "the command to exit", func() error {
		select {
		case <-p.exited:
			return nil
		default:
			return errors.New(p.String())
		}
	})
	printed := p.stdout.String() + p.stderr.String()
	if got := p.cmd.ProcessState.ExitCode(); got != code || strings.Contains(printed, password) || strings.Contains(printed, "goroutine ") {
		p.Fatalf("exit code %d, want %d with no password or stack: %s", got, code, p)
	}
	for _, phrase := range phrases {
		if !strings.Contains(printed, phrase) {
			p.Fatalf("%q is missing from: %s", phrase, p)
		}
	}
	return p
}

func (p *process) terminate() *process {
	p.Helper()
	p.must(p.cmd.Process.Signal(syscall.SIGTERM))
	return p
}

// prints waits for output that matches, and returns the expression's last group.
func (p *process) prints(expression string) (found string) {
	p.Helper()
	pattern := regexp.MustCompile(expression)
	testdb.Eventually(p, "output that matches "+expression, func() error {
		match := pattern.FindStringSubmatch(p.stdout.String() + p.stderr.String())
		if match == nil {
			return errors.New(p.String())
		}
		found = match[len(match)-1]
		return nil
	})
	return found
}

func (p *process) address() string {
	p.Helper()
	return p.prints(` http=(\S+)\n`)
}

func (f folder) run(args ...string) *process {
	f.Helper()
	return f.command(args...).start()
}

func (f folder) status(address string) (status node.Status) {
	f.Helper()
	f.must(json.Unmarshal([]byte(f.run("status", "--json", "--addr", address).exits(0).stdout.String()), &status))
	return status
}

func (f folder) awaitStatus(address, what string, holds func(node.Status) bool) {
	f.Helper()
	testdb.Eventually(f, what, func() error {
		if status := f.status(address); !holds(status) {
			return fmt.Errorf("%+v", status)
		}
		return nil
	})
}

func (f folder) emptyDatabase() *testdb.Database { return testdb.New(f, testdb.SQLite) }

func (f folder) shop() *testdb.Database {
	db := f.emptyDatabase()
	db.Exec(f, `PRAGMA journal_mode = WAL;
		CREATE TABLE orders (id INTEGER PRIMARY KEY, note TEXT); INSERT INTO orders VALUES (1, 'a'), (2, NULL);
		CREATE TABLE visits (page TEXT, n INTEGER); INSERT INTO visits VALUES ('/', 1), ('/', 1)`)
	return db
}

const trade = `INSERT INTO orders (note) VALUES ('new'); UPDATE orders SET note = note || '+'; INSERT INTO visits VALUES ('/', 1)`

func (f folder) expectEqual(source, target *testdb.Database, tables ...string) {
	f.Helper()
	for _, table := range tables {
		query := "SELECT * FROM " + table + " ORDER BY 1, 2"
		if want, got := source.Rows(f, query), target.Rows(f, query); !reflect.DeepEqual(got, want) {
			f.Fatalf("%s: the target has %v, the source %v", table, got, want)
		}
	}
}

// expectTouched checks whether sqlsync has left anything in a database.
func (f folder) expectTouched(db *testdb.Database, want bool) {
	f.Helper()
	if own := db.Rows(f, "SELECT name FROM sqlite_master WHERE name LIKE 'sqlsync%'"); len(own) > 0 != want {
		f.Fatalf("sqlsync's objects in the database: %v", own)
	}
}
