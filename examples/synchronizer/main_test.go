package main

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestMain(m *testing.M) { testnode.MainOfExample(m, main) }

// An insert that came twice would break the target's primary key, and the listener would hold.
func TestThroughAWrongKeyAnOutageAndAKill(t *testing.T) {
	shop, replica := testdb.New(t, testdb.SQLite), testdb.New(t, testdb.Postgres)
	const create = "CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT);"
	shop.Exec(t, create+"INSERT INTO orders VALUES (1, 'new'), (2, NULL)")
	replica.Exec(t, create)
	proxy := testdb.NewProxy(t, replica.Server.Addr)
	target, err := url.Parse(replica.URLVia(proxy))
	testdb.Must(t, err)
	target.User = url.User(target.User.Username())

	node := testnode.NewExample(t)
	for _, name := range []string{"right.key", "wrong.key"} {
		testdb.Must(t, os.WriteFile(filepath.Join(node.Dir, name), []byte(crypto.GenerateKey().Reveal()), 0o600))
	}
	node.Launcher = []string{"sh", "-c", `echo "$0" | "$@"`, testdb.Password}
	password := strings.TrimSpace(node.Command(t, "encrypt-password", "--key-file", "right.key").Expect(t, 0, "enc:").Stdout)
	node.Launcher, node.Env = nil, append(node.Env, "TARGET="+target.String(), "TARGET_PASSWORD="+password)
	file, err := os.ReadFile("sqlsync.yaml")
	testdb.Must(t, err)
	config := regexp.MustCompile(`sqlite:\S+`).ReplaceAllLiteralString(string(file), fmt.Sprintf("%q", shop.URL))

	process := node.Run(t, config, "--key-file", "right.key")
	process.Settle(t)
	lost := proxy.LoseAnswer(regexp.MustCompile(`COMMIT\x00`))
	shop.Exec(t, "INSERT INTO orders VALUES (3, 'new')")
	testdb.Eventually(t, "a commit in doubt", func() error {
		if !lost() {
			return errors.New("none has been sent")
		}
		return nil
	})
	process.Wait(t)

	proxy.Cut()
	shop.Exec(t, "INSERT INTO orders VALUES (4, 'new'); UPDATE orders SET id = 5, status = 'paid' WHERE id = 1; DELETE FROM orders WHERE id = 2")
	process.WaitStatus(t, "the outage", func(s testnode.Status) bool { return s.Listener().Connection == "polling" })
	proxy.Restore()
	process.Wait(t)
	process.WaitLog(t, "connected to the target", "was=polling")
	process.Kill()

	shop.Exec(t, "INSERT INTO orders VALUES (6, 'new')")
	process = node.Run(t, config, "--key-file", "wrong.key")
	process.WaitHolding(t, "password", "wrong key")
	process.Stop(t)

	node.Run(t, config, "--key-file", "right.key").Settle(t)
	const all = "SELECT id, status FROM orders ORDER BY id"
	if got, want := fmt.Sprint(replica.Rows(t, all)), "[[3 new] [4 new] [5 paid] [6 new]]"; got != want {
		t.Errorf("the target holds %s, want %s", got, want)
	}
}
