package mysql

import (
	"context"
	"database/sql"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/internal/finding"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/cursor"
)

// settings holds global variables or counters by name. One that the server lacks is empty.
type settings map[string]string

// textRows returns the result of a SHOW statement, whose columns differ between versions.
func textRows(ctx context.Context, conn *mysql.Conn, query string) (result [][]string, err error) {
	err = dialect.EachRow(ctx, conn, func(rows *sql.Rows) error {
		names, err := rows.Columns()
		if err != nil {
			return err
		}
		values, targets, row := make([]sql.NullString, len(names)), make([]any, len(names)), make([]string, len(names))
		for i := range values {
			targets[i] = &values[i]
		}
		err = rows.Scan(targets...)
		for i, value := range values {
			row[i] = value.String
		}
		result = append(result, row)
		return err
	}, query)
	return result, err
}

func show(ctx context.Context, conn *mysql.Conn, what string, names ...string) (settings, error) {
	rows, err := textRows(ctx, conn, "SHOW "+what+" WHERE Variable_name IN ('"+strings.Join(names, "', '")+"')")
	values := settings{}
	for _, row := range rows {
		values[row[0]] = row[1]
	}
	return values, err
}

func readSettings(ctx context.Context, conn *mysql.Conn) (settings, error) {
	return show(ctx, conn, "GLOBAL VARIABLES", "log_bin", "binlog_format", "binlog_row_image", "binlog_row_metadata",
		"binlog_row_value_options", "log_replica_updates", "log_slave_updates", "wsrep_on", "gtid_mode",
		"server_uuid", "server_id", "lower_case_table_names", "innodb_native_foreign_keys")
}

func (s settings) scheme() cursor.Scheme {
	switch s["gtid_mode"] {
	case "":
		return cursor.MariaDBGTIDs
	case "ON":
		return cursor.MySQLGTIDs
	}
	return cursor.Offsets
}

func (s settings) serverName() string {
	if uuid := s["server_uuid"]; uuid != "" {
		return uuid
	}
	return s["server_id"]
}

func (s settings) logsCascades() bool { return s["innodb_native_foreign_keys"] == "OFF" }

func (s settings) foldsNames() bool { return s["lower_case_table_names"] != "0" }

func (s settings) check(ctx context.Context, conn *mysql.Conn, r *refusal) {
	if s["log_bin"] != "ON" {
		r.add("log_bin is OFF: put log-bin in the server's configuration, remove any skip-log-bin, and restart it")
	}
	for _, want := range [][2]string{
		{"binlog_format", "ROW"}, {"binlog_row_image", "FULL"}, {"binlog_row_metadata", "FULL"}, {"binlog_row_value_options", ""},
	} {
		switch name, value := want[0], want[1]; {
		case s[name] == value:
		case conn.Engine == event.MySQL:
			r.add("%s is %s: run %w", name, s[name], finding.SQLf("SET PERSIST %s = '%s';", name, value))
		default:
			r.add("%s is %s: put %[1]s=%[3]s in the server's configuration, and run %[4]w", name, s[name], value, finding.SQLf("SET GLOBAL %s = '%s';", name, value))
		}
	}
	name := "log_replica_updates"
	if s[name] == "" {
		name = "log_slave_updates"
	}
	if s[name] == "OFF" {
		replica, err := isReplica(ctx, conn)
		if r.fail(err); replica || s["wsrep_on"] == "ON" {
			r.add("the server is a replica, and %s is OFF: put %[1]s=ON in its configuration and restart it, or read from its primary", name)
		}
	}
}

func isReplica(ctx context.Context, conn *mysql.Conn) (bool, error) {
	query := "SHOW ALL SLAVES STATUS"
	if conn.Engine == event.MySQL {
		if query = "SHOW REPLICA STATUS"; conn.OlderThan(8, 1) {
			query = "SHOW SLAVE STATUS"
		}
	}
	channels, err := textRows(ctx, conn, query)
	if !isDenied(err) {
		return len(channels) > 0, err
	}
	status, err := show(ctx, conn, "GLOBAL STATUS", "Slaves_running")
	return status["Slaves_running"] > "0", err
}
