package mysql_test

import "testing"

func TestAnUpdateBetweenEqualDocumentsIsWritten(t *testing.T) {
	onBoth(t, func(f fixture) {
		for _, rows := range []int{1, 3, 30} {
			table := f.create("(id int PRIMARY KEY, j json)")
			f.ok(f.Insert(f.Context(), table, numbered(0, rows, "#", "[1]")))
			news := numbered(0, rows, "#", "[1.0]")
			f.counts(rows)(f.Update(f.Context(), table, []int{0}, []int{1}, news, news))
			f.expect("SELECT group_concat(DISTINCT CAST(j AS CHAR)) FROM t", "[1.0]")
		}

		table := f.create("(j json)")
		f.ok(f.Insert(f.Context(), table, numbered(0, 2, "1")))
		found, err := f.UpdateExact(f.Context(), table, row("1"), row("1.0"))
		if f.ok(err); !found {
			f.Error("the row was not found")
		}
		f.expect("SELECT group_concat(CAST(j AS CHAR) ORDER BY length(j)) FROM t", "1,1.0")
	})
}
