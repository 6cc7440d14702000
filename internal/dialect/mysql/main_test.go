package mysql_test

import (
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func onBoth(t *testing.T, test func(*testing.T, *testdb.Database)) {
	for _, engine := range []testdb.Engine{testdb.MySQL, testdb.MariaDB} {
		t.Run(string(engine), func(t *testing.T) { test(t, testdb.New(t, engine)) })
	}
}

func dial(t *testing.T, url string) (*mysql.Conn, error) {
	t.Helper()
	server, err := mysql.Parse(url, "")
	if err != nil {
		t.Fatal(err)
	}
	conn, err := server.Connect(t.Context())
	if err == nil {
		t.Cleanup(func() { _ = conn.Close() })
	}
	return conn, err
}

func connect(t *testing.T, url string) *mysql.Conn {
	t.Helper()
	conn, err := dial(t, url)
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func describe(t *testing.T, conn *mysql.Conn, names ...event.TableName) []*event.Table {
	t.Helper()
	tables, err := mysql.Describe(t.Context(), conn, names)
	if err != nil {
		t.Fatal(err)
	}
	return tables
}
