package cutover

import (
	"bufio"
	"cmp"
	"database/sql"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

const shop = `
CREATE TABLE customers (id int AUTO_INCREMENT PRIMARY KEY, name varchar(40) NOT NULL, orders int NOT NULL DEFAULT 0);
CREATE TABLE orders (id bigint unsigned AUTO_INCREMENT PRIMARY KEY, customer int NOT NULL, ticket int NOT NULL UNIQUE,
	total decimal(8, 2) NOT NULL DEFAULT 9.99, paid tinyint(1) NOT NULL DEFAULT 0, state enum('new', 'sent') NOT NULL DEFAULT 'new',
	placed datetime NOT NULL DEFAULT CURRENT_TIMESTAMP, FOREIGN KEY (customer) REFERENCES customers (id));
CREATE TABLE visits (ticket int);
INSERT INTO customers (name) VALUES ('Ada'), ('Émile'), ('李')`

// application places orders without a pause, and lets the database number them.
type application struct {
	t       *testing.T
	placed  int
	last    time.Time
	stop    chan struct{}
	running sync.WaitGroup
}

func (a *application) place(db *sql.DB) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // the first error is the one that tells
	if _, err := tx.Exec(fmt.Sprintf(`INSERT INTO orders (customer, ticket) VALUES (%d, %d);
		UPDATE customers SET orders = orders + 1 WHERE id = %[1]d; INSERT INTO visits VALUES (%[2]d)`, 1+a.placed%3, a.placed)); err != nil {
		return err
	}
	if err = tx.Commit(); err == nil {
		a.placed, a.last = a.placed+1, time.Now()
	}
	return err
}

// start returns the time from the last commit before it to the first after it.
func (a *application) start(db *testdb.Database) (downtime time.Duration) {
	stopped := a.last
	for i := range 20 {
		if err := a.place(db.DB); err != nil {
			a.t.Errorf("an order on %s: %v", db.Engine, err)
		} else if i == 0 {
			downtime = a.last.Sub(stopped)
		}
	}
	a.stop = make(chan struct{})
	a.running.Go(func() {
		for {
			select {
			case <-a.stop:
				return
			case <-time.After(5 * time.Millisecond):
			}
			if err := a.place(db.DB); err != nil {
				a.t.Errorf("an order on %s: %v", db.Engine, err)
				return
			}
		}
	})
	return downtime
}

func (a *application) halt() {
	if a.stop != nil {
		close(a.stop)
		a.running.Wait()
		a.stop = nil
	}
}

// prelude makes app a command that asks the test, and waits for its answer.
const prelude = `set -eu; exec 3>&1 >shell.log 2>&1
trap 'echo end >&3' EXIT
app() { echo "$*" >&3; read -r; }
`

func TestTheWalkThroughMovesAnApplicationAndBack(t *testing.T) {
	t.Parallel()
	engine := testdb.UsualOr(maria, testdb.MySQL)
	old, fresh := testdb.New(t, engine), testdb.New(t, pg)
	old.Exec(t, shop)
	script := prelude
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(testnode.Read(t, "../../docs/migrating.md"), -1) {
		// The application ends before the streams do, so that both sides can be compared.
		script += strings.Replace(block[1], "kill ", `app stop; sqlsync wait --addr "$BACK"; kill `, 1)
	}
	shell := exec.CommandContext(t.Context(), "bash", "-c", script)
	shell.Dir, shell.SysProcAttr = t.TempDir(), &syscall.SysProcAttr{Setpgid: true}
	shell.Env = []string{
		"PATH=" + filepath.Dir(testnode.Binary(t)) + ":" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0 halt_on_error=1",
		"OLD=" + old.URL, "NEW=" + fresh.URL, "FORTH=" + testdb.Ports(t).String(), "BACK=" + testdb.Ports(t).String(),
	}
	requests, answers := converse(t, shell)

	app := &application{t: t}
	defer app.halt()
	app.start(old)
	var switches int
	for requests.Scan() && requests.Text() != "end" {
		if url, starts := strings.CutPrefix(requests.Text(), "start "); starts {
			db := map[string]*testdb.Database{old.URL: old, fresh.URL: fresh}[url]
			t.Logf("switching to %s took %s from commit to commit", db.Engine, app.start(db).Round(time.Millisecond))
			switches++
		} else {
			app.halt()
		}
		_, _ = fmt.Fprintln(answers) // Wait reports a shell that has ended
	}
	if err := shell.Wait(); err != nil || switches != 3 {
		t.Fatalf("the page's commands ended with %v, after %d switches", err, switches)
	}
	for _, db := range []*testdb.Database{old, fresh} {
		db.Expect(t, "SELECT count(*), max(ticket) + 1, (SELECT sum(orders) FROM customers), (SELECT count(*) FROM visits) FROM orders",
			fmt.Sprintf("%d,%[1]d,%[1]d,%[1]d", app.placed))
		db.Expect(t, "SELECT count(*) FROM orders a JOIN orders b ON b.ticket = a.ticket + 1 WHERE b.id < a.id", "0")
	}
	testnode.Equal(t, old, fresh)
	fresh.Expect(t, "SELECT count(*) FROM pg_replication_slots WHERE database = current_database()", "0")
}

// converse starts a shell, which ends with the test, as do its jobs. A failed test shows their logs.
func converse(t *testing.T, shell *exec.Cmd) (requests *bufio.Scanner, answers io.Writer) {
	answers, inErr := shell.StdinPipe()
	output, outErr := shell.StdoutPipe()
	testdb.Must(t, cmp.Or(inErr, outErr, shell.Start()))
	end := func() { _ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) } // all may have exited
	overdue := time.AfterFunc(5*time.Minute, end)
	t.Cleanup(func() {
		if overdue.Stop(); t.Failed() {
			end()
			for _, name := range []string{"shell.log", "forth.log", "back.log"} {
				text, _ := os.ReadFile(filepath.Join(shell.Dir, name)) // its step may not have come
				t.Logf("%s:\n%s", name, text)
			}
		}
	})
	return bufio.NewScanner(output), answers
}
