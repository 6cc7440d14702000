package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
)

// selection is the attached tables. A pattern reaches another database only by naming it.
type selection event.Selection

func (s selection) validate(database string) error {
	for _, pattern := range s {
		switch name, exact := pattern.Literal(); {
		case name.Schema == database:
			return fmt.Errorf("table %q names the database of the source's URL: write just %q", pattern, name.Name)
		case !exact && strings.Contains(name.Schema, "*"):
			return fmt.Errorf("table %q has a star in the name of its database: name each database, or none for that of the source's URL", pattern)
		}
	}
	return nil
}

func (s selection) matches(table event.TableName) bool {
	return slices.ContainsFunc(s, func(pattern event.Pattern) bool {
		name, _ := pattern.Literal()
		return name.Schema == table.Schema && pattern.Matches(table)
	})
}

// named lists the tables that are selected without a star.
func (s selection) named() (names []event.TableName) {
	for _, pattern := range s {
		if name, exact := pattern.Literal(); exact {
			names = append(names, name)
		}
	}
	return names
}

// databases lists those that the selection reaches.
func (s selection) databases(own string) (names []string) {
	for _, pattern := range s {
		name, _ := pattern.Literal()
		if name.Schema == "" {
			name.Schema = own
		}
		if !slices.Contains(names, name.Schema) {
			names = append(names, name.Schema)
		}
	}
	return names
}

func (s selection) checksum() uint32 { return crc32.ChecksumIEEE(fmt.Append(nil, s.named())) }

// candidates lists the tables in the databases that the selection reaches.
func (s selection) candidates(ctx context.Context, conn *mysql.Conn) (tables []event.TableName, err error) {
	for _, database := range s.databases(conn.Database) {
		err = dialect.EachRow(ctx, conn, func(rows *sql.Rows) error {
			var schema, name string
			err := rows.Scan(&schema, &name)
			tables = append(tables, tableName(conn.Database, schema, name))
			return err
		}, `SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES
			WHERE TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED') AND TABLE_SCHEMA = `+mysql.Quoter.Literal(database))
		if err != nil {
			return nil, err
		}
	}
	return tables, nil
}

// tableName leaves out the database if it is the URL's own.
func tableName(own, database, table string) event.TableName {
	if database == own {
		database = ""
	}
	return event.TableName{Schema: database, Name: table}
}

func namesOf(tables []*event.Table) []event.TableName {
	names := make([]event.TableName, len(tables))
	for i, table := range tables {
		names[i] = table.TableName
	}
	return names
}
