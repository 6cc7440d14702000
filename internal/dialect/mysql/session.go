package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
)

// SQLMode is every session's sql_mode. It is strict, but lets through each date and key that some
// server may hold. LenientSQLMode is the same, but warns where that fails.
const (
	SQLMode        = "STRICT_ALL_TABLES," + LenientSQLMode
	LenientSQLMode = "ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION"
)

// net_write_timeout is long because a copy is read only as fast as its listener takes it. Only
// MySQL runs the first comment, and only MariaDB the second.
const settings = `SET NAMES utf8mb4 COLLATE utf8mb4_bin, SESSION sql_mode = '` + SQLMode + `',
	time_zone = '+00:00', lc_messages = 'en_US', autocommit = 1, completion_type = 'NO_CHAIN',
	lock_wait_timeout = 10, innodb_lock_wait_timeout = 10,
	wait_timeout = 28800, net_read_timeout = 60, net_write_timeout = 3600,
	sql_select_limit = 18446744073709551615, max_join_size = 18446744073709551615, sql_big_selects = 1,
	sql_safe_updates = 0, sql_auto_is_null = 0, sql_buffer_result = 0, sql_notes = 1,
	sql_quote_show_create = 1, explicit_defaults_for_timestamp = 1
	/*!80000 , max_execution_time = 0, information_schema_stats_expiry = 0 */
	/*M! , max_statement_time = 0, idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0, idle_write_transaction_timeout = 0 */`

// oldest holds the oldest version of each product that is supported.
var oldest = map[event.Engine]struct {
	product      string
	major, minor int
}{event.MySQL: {"MySQL", 8, 0}, event.MariaDB: {"MariaDB", 10, 11}}

func (c *Conn) prepare(ctx context.Context) error {
	var name, cipher string
	_, err := c.Ask(ctx, append([]Query{
		{SQL: "SELECT VERSION() LIMIT 1", Scan: c.scanVersion},
		{SQL: settings + "; SHOW SESSION STATUS LIKE 'Ssl_cipher'", Scan: Into(&name, &cipher)},
		{SQL: `SELECT CONNECTION_ID(), DATABASE(), @@max_allowed_packet, @@lower_case_table_names > 0, @@global.server_id,
			CONCAT_WS(' ', /*!80000 @@server_uuid */ /*M! @@global.server_id */, @@hostname, @@port, @@datadir, DATABASE())`,
			Scan: Into(&c.ID, &c.Database, &c.MaxPacket, &c.foldsNames, &c.Endpoint.ServerID, &c.Identity)},
	}, c.PrimaryCheck()...)...)
	if cipher == "" {
		c.Endpoint.TLS = nil
	}
	return err
}

func (c *Conn) scanVersion(rows *sql.Rows) error {
	if err := rows.Scan(&c.Version); err != nil {
		return err
	}
	if c.Engine = event.MySQL; strings.Contains(c.Version, "MariaDB") {
		c.Engine = event.MariaDB
	}
	if o := oldest[c.Engine]; c.OlderThan(o.major, o.minor) {
		return connection.Rejected(fmt.Errorf("the server's version is %q; upgrade to %s %d.%d or later", c.Version, o.product, o.major, o.minor))
	}
	return nil
}

// OlderThan compares the server's version. One that cannot be read is older than any.
func (c *Conn) OlderThan(major, minor int) bool {
	version := make([]int, 2)
	_, err := fmt.Sscanf(c.Version, "%d.%d", &version[0], &version[1])
	return err != nil || slices.Compare(version, []int{major, minor}) < 0
}
