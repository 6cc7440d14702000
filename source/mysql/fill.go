package mysql

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/statement"
)

// fill returns the value that existing rows get in a new column, if its default tells it exactly.
// Where the server would round, pad, reorder or convert the default, it does not.
func fill(column event.Column, d statement.Default) (value event.Value, known bool) {
	t := column.Type
	switch d.Form {
	case statement.Computed:
		return value, false
	case statement.Null, statement.Implicit:
		if !column.NotNull {
			return value, true
		}
		d = zeroOf(t)
	}
	text := d.Value
	switch t.Kind {
	case event.KindInt, event.KindDecimal, event.KindFloat:
		known = true
	case event.KindText:
		known = d.Form == statement.Text && (!t.Fixed || !strings.HasSuffix(text, " ")) &&
			(isASCII(text) && t.Charset != "swe7" || strings.HasPrefix(t.Charset, "utf8"))
	case event.KindBytes:
		known = d.Form == statement.Text && isASCII(text) && !t.Fixed && t.Size > 0
	case event.KindJSON: // only MariaDB takes a literal, and keeps it as it is
		known = d.Form == statement.Text
	case event.KindEnum:
		known = d.Form == statement.Text && !strings.Contains(text, "?")
	case event.KindSet:
		members := strings.Split(text, ",")
		ordered := slices.DeleteFunc(slices.Clone(t.Labels), func(label string) bool { return !slices.Contains(members, label) })
		known = d.Form == statement.Text && strings.Join(ordered, ",") == text
	case event.KindDate, event.KindTime, event.KindTimestamp:
		_, fraction, _ := strings.Cut(text, ".")
		known = d.Form == statement.Text && len(fraction) <= t.Scale
	}
	if !known {
		return value, false
	}
	row, err := event.NewRow(&event.Table{Columns: []event.Column{column}}, text)
	if err != nil {
		return value, false
	}
	value = row.At(0)
	isTemporal := t.Kind == event.KindDate || t.Kind == event.KindTime || t.Kind == event.KindTimestamp
	if got := string(value.Data); isTemporal && got != text && got != text+" 00:00:00" || t.Kind == event.KindFloat && got == "-0" {
		return value, false
	}
	return value, true
}

// zeroOf is the default of a column that is NOT NULL and declares none.
func zeroOf(t event.Type) statement.Default {
	switch t.Kind {
	case event.KindInt, event.KindDecimal, event.KindFloat:
		return statement.Default{Form: statement.Number, Value: "0"}
	case event.KindText, event.KindBytes, event.KindSet:
		return statement.Default{Form: statement.Text}
	case event.KindEnum:
		return statement.Default{Form: statement.Text, Value: cmp.Or(t.Labels[:min(1, len(t.Labels))]...)}
	}
	return statement.Default{Form: statement.Computed}
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool { return c >= 0x80 })
}
