package property_test

import (
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// oddities are settings that change how a server spells values, or reads them.
type oddities struct {
	postgres []string
	mysql    testdb.Options
}

var sourceOddities = oddities{
	postgres: []string{"DateStyle = 'SQL, DMY'", "TimeZone = 'Europe/Berlin'", "IntervalStyle = sql_standard", "bytea_output = escape",
		"extra_float_digits = -10", "standard_conforming_strings = off", "search_path = nowhere", "xmloption = document"},
	mysql: testdb.Options{Env: []string{"TZ=Europe/Berlin"}, Settings: map[string]string{
		"sql_mode": "ANSI,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH", "character-set-server": "latin1"}},
}

var targetOddities = oddities{
	postgres: []string{"DateStyle = 'German, YMD'", "TimeZone = 'Asia/Kathmandu'", "IntervalStyle = iso_8601", "bytea_output = escape",
		"extra_float_digits = -3", "standard_conforming_strings = off", "search_path = ''", "xmloption = document", "array_nulls = off"},
	mysql: testdb.Options{Settings: map[string]string{
		"sql_mode": "ANSI,NO_BACKSLASH_ESCAPES,TRADITIONAL", "character-set-server": "sjis", "default-time-zone": "-09:30"}},
}

// The test's own session on a source undoes them.
const (
	plainPostgres = `SET DateStyle = 'ISO, MDY'; SET IntervalStyle = postgres; SET standard_conforming_strings = on;
		SET search_path = public; SET xmloption = content`
	plainMySQL = "SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES,ALLOW_INVALID_DATES,NO_BACKSLASH_ESCAPES'"
)

// oddServers makes databases with oddities. PostgreSQL takes them for each database.
type oddServers struct {
	oddities
	own map[testdb.Engine]*testdb.Server
}

func newOddServers(t *testing.T, o oddities) oddServers {
	return oddServers{o, map[testdb.Engine]*testdb.Server{
		testdb.MySQL: testdb.Start(t, testdb.MySQL, o.mysql), testdb.MariaDB: testdb.Start(t, testdb.MariaDB, o.mysql),
	}}
}

func (s oddServers) database(t *testing.T, engine testdb.Engine) *testdb.Database {
	if engine.IsMySQL() {
		return s.own[engine].NewDatabase(t)
	}
	db := testdb.New(t, engine)
	if engine.IsPostgres() {
		statements := ""
		for _, setting := range s.postgres {
			statements += "ALTER DATABASE " + db.Name + " SET " + setting + ";"
		}
		db.Exec(t, statements)
	}
	return db
}
