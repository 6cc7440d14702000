package mysql_test

import (
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestParseRedactsAndFillsInPorts(t *testing.T) {
	server, err := mysql.Parse("mariadb://me:p@ss%2F@a,[::1],b:7/my%20db?ssl-mode=REQUIRED", "")
	if err != nil {
		t.Fatal(err)
	}
	if got := server.Address(); got != "mariadb://me@a:3306,[::1]:3306,b:7/my%20db" || server.Database != "my db" {
		t.Errorf("address %q, database %q", got, server.Database)
	}
	if server.Authenticator != (connection.Credentials{User: "me", Password: "p@ss/"}) {
		t.Error("wrong credentials")
	}
	if server, _ = mysql.Parse("mysql://me:old@a/db", "new"); server.Authenticator != (connection.Credentials{User: "me", Password: "new"}) {
		t.Error("the password was not replaced")
	}
}

func TestBadURLsAreExplainedWithoutThePassword(t *testing.T) {
	for url, want := range map[string]string{
		"mysql://me:hunter2@host":                               "no database",
		"mysql://me:hunter2/db":                                 "no user",
		"mysql://me:hunter2%zz@host/db":                         "%25",
		"mysql://me:hunter2/x@host/db":                          "%2F",
		"mysql://me:hunter2@host:x/db":                          "port",
		"mysql://me:hunter2@/db":                                "host",
		"mysql://me@host/db?password=hunter2":                   "unknown option",
		"mysql://me:hunter2@host/db?ssl-mode=yes":               "verify_identity",
		"mysql://me:hunter2@host/db?ssl-mode=required&ssl-ca=x": "ignore ssl-ca",
		"me:hunter2@tcp(host)/db":                               "mysql://",
	} {
		if _, err := mysql.Parse(url, ""); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", url, err, want)
		}
	}
}

func TestMistakesInTheURLAreRejected(t *testing.T) {
	onBoth(t, func(t *testing.T, db *testdb.Database) {
		for url, want := range map[string]string{
			db.URLAs(testdb.User, "hunter2"): "check the user and password",
			db.URL + "_missing":              "CREATE DATABASE",
			db.URL + "?ssl-mode=verify_ca":   "ssl-",
		} {
			_, err := dial(t, url)
			if !connection.IsRejected(err) || !strings.Contains(err.Error(), want) ||
				strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), testdb.Password) {
				t.Errorf("got %v, want a rejection with %q", err, want)
			}
		}
	})
}

func TestConnectTriesEachHostAndKnowsTheDatabase(t *testing.T) {
	onBoth(t, func(t *testing.T, db *testdb.Database) {
		down, up := testdb.NewProxy(t, db.Server.Addr), testdb.NewProxy(t, db.Server.Addr)
		down.Cut()
		if _, err := dial(t, db.URLVia(down)); err == nil || connection.IsRejected(err) || !strings.Contains(err.Error(), "is running") {
			t.Errorf("a host that is down: %v", err)
		}
		conn := connect(t, strings.Replace(db.URLVia(up), "@", "@"+down.Addr+",", 1))
		if string(conn.Engine) != string(db.Engine) {
			t.Errorf("engine %s", conn.Engine)
		}
		if conn.Identity != connect(t, db.URL).Identity || conn.Identity == connect(t, testdb.New(t, db.Engine).URL).Identity {
			t.Errorf("identity %q does not tell databases apart", conn.Identity)
		}
	})
}

func TestEncryptionFollowsTheMode(t *testing.T) {
	db := testdb.New(t, testdb.MySQL)
	ca := "ssl-ca=" + db.Server.DataDir + "/ca.pem"
	for options, want := range map[string]bool{"": true, "ssl-mode=required": true, ca: true, "ssl-mode=disabled": false} {
		if got := connect(t, db.URL+"?"+options).Endpoint.TLS != nil; got != want {
			t.Errorf("%q: encrypted is %v", options, got)
		}
	}
	if _, err := dial(t, db.URL+"?ssl-mode=verify_identity&"+ca); !connection.IsRejected(err) {
		t.Errorf("a certificate for another host: %v", err)
	}
}

func TestHalfOpenSocketFailsButSlowStatementDoesNot(t *testing.T) {
	onBoth(t, func(t *testing.T, db *testdb.Database) {
		t.Parallel()
		proxy := testdb.NewProxy(t, db.Server.Addr)
		frozen, slow := connect(t, db.URLVia(proxy)), connect(t, db.URL)
		proxy.Freeze()
		slept := make(chan error)
		go func() {
			_, err := slow.ExecContext(t.Context(), "DO SLEEP(11)")
			slept <- err
		}()
		if _, err := frozen.ExecContext(t.Context(), "DO 1"); err == nil {
			t.Error("a statement ran on a frozen connection")
		}
		if err := <-slept; err != nil {
			t.Errorf("the slow statement: %v", err)
		}
	})
}
