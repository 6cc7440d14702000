// Package testdb runs throwaway database servers on loopback for tests and the benchmark.
//
// Most tests call [New] for an empty database on a server that the test process shares, and
// [Main] from TestMain. Tests that restart a server or change its settings call [Start].
// Programs that are not tests call [Launch]. scripts/install-servers installs the servers.
package testdb

// Engine is a database product at one version. Its value suits a subtest's name.
type Engine string

// The engines that tests run against.
const (
	Postgres       Engine = "postgres"   // PostgreSQL 18
	OldestPostgres Engine = "postgres14" // the oldest supported PostgreSQL
	MySQL          Engine = "mysql"      // MySQL 8.4
	MariaDB        Engine = "mariadb"    // MariaDB 10.11 or later
	SQLite         Engine = "sqlite"     // a file, with no server
)

// Engines lists each product once.
var Engines = []Engine{Postgres, MySQL, MariaDB, SQLite}

// IsPostgres reports whether e is any version of PostgreSQL.
func (e Engine) IsPostgres() bool { return e == Postgres || e == OldestPostgres }

// IsMySQL reports whether e is MySQL or MariaDB.
func (e Engine) IsMySQL() bool { return e == MySQL || e == MariaDB }
