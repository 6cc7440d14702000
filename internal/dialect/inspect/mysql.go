package inspect

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/internal/finding"
)

var (
	rowPrivileges = []string{"SELECT", "INSERT", "UPDATE", "DELETE"}
	// Without TRIGGER, a table's triggers cannot be seen.
	tablePrivileges = []string{"CREATE", "DROP", "ALTER", "INDEX", "REFERENCES", "TRIGGER"}
)

func (d Database) examineMySQL(ctx context.Context, use Use) (bool, error) {
	server, err := mysql.Parse(d.URL, d.Password)
	if err != nil {
		return false, err
	}
	conn, shutOut, err := server.ConnectBeside(ctx)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	found := judge(conn.Transport(ctx), "ssl-mode=verify_identity&ssl-ca=FILE")
	if use.writes() {
		return shutOut == nil, errors.Join(found, mysqlWrites(ctx, conn, server.Database, use, shutOut))
	}
	return true, found
}

func mysqlWrites(ctx context.Context, conn *mysql.Conn, database string, use Use, shutOut error) error {
	grants, err := mysql.ReadGrants(ctx, conn)
	if err != nil {
		return err
	}
	var found []error
	var readOnly string
	var exists bool
	err = conn.QueryRowContext(ctx, "SELECT @@global.read_only, EXISTS (SELECT 1 FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = ?)", database).Scan(&readOnly, &exists)
	if err != nil {
		return err
	}
	if readOnly != "0" && readOnly != "OFF" {
		found = append(found, errors.New("the server has read_only on: name the primary in the URL, or switch read_only off"))
	}
	if !exists {
		found = append(found, fmt.Errorf("there is no database %q that the user can see: correct the URL, or run %w",
			database, finding.SQLf("CREATE DATABASE IF NOT EXISTS %s;", mysql.Quoter.Name(database))))
	}
	var present []string
	err = dialect.EachRow(ctx, conn, func(rows *sql.Rows) error {
		present = append(present, "")
		return rows.Scan(&present[len(present)-1])
	}, "SELECT TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA = ?", database)
	needed, wanted := map[string]bool{}, map[string]bool{}
	note := func(into map[string]bool, table event.TableName, privileges ...string) {
		for _, privilege := range grants.Lacks(event.TableName{Schema: database, Name: table.Name}, privileges...) {
			into[privilege] = true
		}
	}
	for i, table := range slices.Concat(use.Replicated, use.Own) {
		note(needed, table, rowPrivileges...)
		missing := !slices.Contains(present, table.Name)
		if missing {
			note(needed, table, "CREATE")
		}
		if i < len(use.Replicated) {
			note(wanted, table, tablePrivileges...)
			if missing {
				note(needed, table, "ALTER", "INDEX")
			}
		}
	}
	list := func(keep func(string) bool) string {
		return strings.Join(slices.DeleteFunc(slices.Concat(rowPrivileges, tablePrivileges), func(p string) bool { return !keep(p) }), ", ")
	}
	object := mysql.Quoter.Name(database) + ".*"
	if lacking := list(func(p string) bool { return needed[p] }); lacking != "" {
		found = append(found, fmt.Errorf("the user lacks %s: run %w", lacking, mysql.Grant(lacking, object, grants.Account)))
	} else if exists {
		found = append(found, shutOut)
	}
	if lacking := list(func(p string) bool { return wanted[p] && !needed[p] }); lacking != "" {
		found = append(found, finding.Warnf("the user lacks %s, so it cannot do all of following schema changes, copying again, adding foreign keys and seeing triggers: run %w",
			lacking, mysql.Grant(lacking, object, grants.Account)))
	}
	return errors.Join(append(found, err)...)
}
