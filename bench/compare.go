package main

import (
	"fmt"
	"strings"
)

type table struct {
	name    string
	columns []string
}

// digest sums up tables' rows and counts their indexes, in a way that all the engines agree on.
// Reading every row also warms the server's cache.
func (d *database) digest(tables ...table) string {
	column := "coalesce(cast(%s AS char), 'NULL')"
	hash := "cast(conv(left(md5(%s), 15), 16, 10) AS unsigned)"
	indexes := "count(DISTINCT index_name) FROM information_schema.statistics WHERE table_name"
	if d.Engine.IsPostgres() {
		column = "coalesce(%s::text, 'NULL')"
		hash = "('x' || left(md5(%s), 15))::bit(60)::bigint"
		indexes = "count(*) FROM pg_indexes WHERE tablename"
	}
	var digest strings.Builder
	for _, table := range tables {
		row := "concat_ws('|'"
		for _, name := range table.columns {
			row += ", " + fmt.Sprintf(column, name)
		}
		rows := d.value(fmt.Sprintf("SELECT concat(count(*), ' rows, sum ', coalesce(sum(%s), 0)) FROM %s",
			fmt.Sprintf(hash, row+")"), table.name))
		fmt.Fprintf(&digest, "  %s: %s, %s indexes\n", table.name, rows, d.value("SELECT "+indexes+" = '"+table.name+"'"))
	}
	return digest.String()
}

// requireEqual ends the trial unless the digest of a contender's target is the source's.
func (t *trial) requireEqual(contender, target, source string) {
	if target != source {
		t.check(fmt.Errorf("the target of %s differs from the source\ntarget:\n%ssource:\n%s", contender, target, source))
	}
}
