package mysql_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// ticks lets test SQL write its backticks as tildes.
func ticks(sql string) string { return strings.ReplaceAll(sql, "~", "`") }

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func TestDescribeMapsTypes(t *testing.T) {
	onBoth(t, func(t *testing.T, db *testdb.Database) {
		types := map[string]event.Type{
			"tinyint(1)":                      {Kind: event.KindInt, Size: 8},
			"mediumint zerofill":              {Kind: event.KindInt, Size: 24, Unsigned: true},
			"year":                            {Kind: event.KindInt, Size: 16},
			"decimal(12,3)":                   {Kind: event.KindDecimal, Size: 12, Scale: 3},
			"float(7,2)":                      {Kind: event.KindFloat, Size: 32},
			"bit(9)":                          {Kind: event.KindBits, Size: 9},
			"char(3) charset latin1":          {Kind: event.KindText, Size: 3, Fixed: true, Charset: "latin1"},
			"text":                            {Kind: event.KindText, Size: 65535, Charset: "utf8mb4"},
			"binary(4)":                       {Kind: event.KindBytes, Size: 4, Fixed: true},
			"datetime(3)":                     {Kind: event.KindTimestamp, Scale: 3},
			"timestamp(6) null":               {Kind: event.KindInstant, Scale: 6},
			"json":                            {Kind: event.KindJSON},
			"geometrycollection":              {Kind: event.KindBytes},
			`enum('','a,b','it''s)','\\n\n')`: {Kind: event.KindEnum, Charset: "utf8mb4", Labels: []string{"", "a,b", "it's)", "\\n\n"}},
			"enum('😀','?','é😎') not null":     {Kind: event.KindEnum, Charset: "utf8mb4", Labels: []string{"😀", "?", "é😎"}},
			"set('x unsigned y','b','😀')":     {Kind: event.KindSet, Charset: "utf8mb4", Labels: []string{"x unsigned y", "b", "😀"}},
		}
		if db.Engine == testdb.MariaDB {
			types["uuid"], types["inet6"] = event.Type{Kind: event.KindUUID}, event.Type{Kind: event.KindOther}
		}
		conn := connect(t, db.URL)
		for declared, want := range types {
			// The second pass shows that Native declares the same type.
			for range 2 {
				db.Exec(t, "DROP TABLE IF EXISTS t; CREATE TABLE t (c "+declared+") COLLATE utf8mb4_bin")
				got := describe(t, conn, event.TableName{Name: "t"})[0].Columns[0].Type
				want.Native = got.Native
				equal(t, declared, got, want)
				if declared = got.Native; got.Charset != "" {
					declared += " CHARSET " + got.Charset
				}
			}
		}
	})
}

func TestDescribeGivesAReaderTheWholeDefinition(t *testing.T) {
	onBoth(t, func(t *testing.T, db *testdb.Database) {
		exact := map[testdb.Engine]string{testdb.MySQL: "utf8mb4_0900_bin", testdb.MariaDB: "utf8mb4_nopad_bin"}[db.Engine]
		db.Exec(t, ticks(`CREATE TABLE ~pa.rent~ (a int, b int, PRIMARY KEY (b, a));
			CREATE TABLE ~o~~d'd (~ (
				id int AUTO_INCREMENT PRIMARY KEY, a int DEFAULT -5, ~b, ~~KEY~ int,
				s varchar(20) COLLATE utf8mb4_bin NOT NULL DEFAULT 'it''s \\ 😀' COMMENT 'DEFAULT (',
				x varchar(20) COLLATE `+exact+` DEFAULT 'NULL', raw varbinary(4) DEFAULT 0xff00,
				at timestamp(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3) ON UPDATE CURRENT_TIMESTAMP(3),
				v varchar(30) AS (concat(s, 'é')) VIRTUAL, g point NOT NULL, mood enum('a', '😀') NOT NULL DEFAULT '😀',
				UNIQUE KEY u (x), KEY pre (s(3)), KEY down (at DESC), FULLTEXT KEY words (s), SPATIAL KEY place (g),
				CONSTRAINT filled CHECK (s <> 'é'),
				CONSTRAINT up FOREIGN KEY (~b, ~~KEY~, a) REFERENCES ~pa.rent~ (b, a) ON DELETE SET NULL ON UPDATE CASCADE);
			CREATE USER reader_`+db.Name+` IDENTIFIED BY 'pw'; GRANT SELECT ON `+db.Name+`.* TO reader_`+db.Name))
		table := describe(t, connect(t, db.URLAs("reader_"+db.Name, "pw")), event.TableName{Name: "o`d'd ("})[0]
		column := func(name string) event.Column { return table.Columns[table.ColumnIndex(name)] }

		equal(t, "key", table.Key, []int{0})
		equal(t, "options", table.Options, "ENGINE=InnoDB")
		equal(t, "counter", column("id").Counter, true)
		for name, want := range map[string]string{
			"id": "", "a": "-5", "b, `KEY": "", "s": `'it''s \\ 😀'`, "x": "'NULL'", "raw": "x'ff00'", "mood": "'😀'",
		} {
			equal(t, "default of "+name, column(name).Default, want)
		}
		equal(t, "clock default", strings.ToUpper(column("at").Default), "CURRENT_TIMESTAMP(3)")
		equal(t, "on update", strings.ToUpper(column("at").Options), "ON UPDATE CURRENT_TIMESTAMP(3)")
		equal(t, "loose", []bool{column("s").Loose, column("x").Loose, column("a").Loose}, []bool{true, false, false})
		if v := column("v"); !v.Virtual || !strings.HasSuffix(v.Generated, "'é')") {
			t.Errorf("generated column: %+v", v)
		}
		if len(table.Checks) != 1 || table.Checks[0].Name != "filled" || !strings.Contains(table.Checks[0].Expression, "'é'") {
			t.Errorf("checks: %+v", table.Checks)
		}
		indexes := map[string]event.Index{}
		for _, index := range table.Indexes {
			indexes[index.Name] = index
		}
		for _, want := range []event.Index{
			{Name: "PRIMARY", Columns: []string{"id"}, Primary: true, Unique: true, Constraint: true, Native: "PRIMARY KEY (`id`)"},
			{Name: "u", Columns: []string{"x"}, Unique: true, Constraint: true, Native: "UNIQUE (`x`)"},
			{Name: "pre", Native: "(`s`(3))"},
			{Name: "down", Columns: []string{"at"}, Native: "(`at` DESC)"},
			{Name: "words", Native: "FULLTEXT (`s`)"},
			{Name: "place", Native: "SPATIAL (`g`)"},
		} {
			equal(t, "index", indexes[want.Name], want)
		}
		equal(t, "foreign keys", table.ForeignKeys, []event.ForeignKey{{
			Name: "up", Columns: []string{"b, `KEY", "a"}, Parent: event.TableName{Name: "pa.rent"},
			ParentColumns: []string{"b", "a"}, OnDelete: event.SetNull, OnUpdate: event.Cascade,
		}})
	})
}

func TestDescribeFindsKeysAndExtrasOfThoseThatExist(t *testing.T) {
	onBoth(t, func(t *testing.T, db *testdb.Database) {
		other := testdb.New(t, db.Engine)
		other.Exec(t, "CREATE TABLE keyless (elsewhere int PRIMARY KEY)")
		db.Exec(t, `CREATE TABLE promoted (n int UNIQUE, a int NOT NULL, b int NOT NULL, UNIQUE (b, a));
			CREATE TABLE keyless (n int UNIQUE, s varchar(9) NOT NULL, UNIQUE (s(2)));
			CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY HASH (id) PARTITIONS 2;
			CREATE TRIGGER audit BEFORE INSERT ON parts FOR EACH ROW SET @seen = 1;
			CREATE VIEW seen AS SELECT 1`)
		tables := describe(t, connect(t, db.URL), []event.TableName{
			{Name: "promoted"}, {Name: "missing"}, {Name: "seen"}, {Name: "PARTS"}, {Name: "keyless"}, {Name: "parts"}, {Schema: other.Name, Name: "keyless"},
		}...)
		var keys [][]string
		for _, table := range tables {
			keys = append(keys, append([]string{table.String()}, table.ColumnNames(table.Key)...))
		}
		equal(t, "keys", keys, [][]string{{"promoted", "b", "a"}, {"keyless"}, {"parts", "id"}, {other.Name + ".keyless", "elsewhere"}})
		equal(t, "extras", tables[2].Extras, []string{"partitioning", "trigger audit"})
	})
}

func TestDescribeKeepsFunctionalIndexesAndSetsUnenforcedChecksApart(t *testing.T) {
	db := testdb.New(t, testdb.MySQL)
	db.Exec(t, "CREATE TABLE t (n int NOT NULL, UNIQUE KEY f ((abs(n))), CONSTRAINT idle CHECK (n > 0) NOT ENFORCED)")
	table := describe(t, connect(t, db.URL), event.TableName{Name: "t"})[0]
	equal(t, "indexes", table.Indexes, []event.Index{{Name: "f", Unique: true, Constraint: true, Native: "UNIQUE ((abs(`n`)))"}})
	equal(t, "key and checks", len(table.Key)+len(table.Checks), 0)
	equal(t, "extras", table.Extras, []string{"unenforced check idle"})
}
