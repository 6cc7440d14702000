package mysql

import (
	"bytes"
	"context"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
)

// MySQL skips an update if every column compares equal to what it was, and in its JSON type 1 equals
// 1.0. A stored document that differs from its successor only so is first wrapped in an array,
// which makes the update a change. No other row is touched.

// respellable returns those of the places at which a row has a document that may hold a number.
func (s *session) respellable(t *table, places []int, rows []event.Row) (found []int) {
	for _, place := range places {
		hasDigit := func(row event.Row) bool { return bytes.ContainsAny(row.At(place).Data, "0123456789") }
		if s.Engine == event.MySQL && t.Columns[place].Type.Kind == event.KindJSON && slices.ContainsFunc(rows, hasDigit) {
			found = append(found, place)
		}
	}
	return found
}

// wrapRespelled wraps the documents that Update would leave as they are.
func (s *session) wrapRespelled(ctx context.Context, t *table, by, places []int, olds, news [][]event.Value) error {
	for _, place := range places {
		b := s.startWrapping(t, place)
		b.equalAny(by, olds)
		b.add(") AND ")
		b.cases(len(olds), func(row int) { b.equal(by, olds[row]) }, func(row int) { b.respelled(place, news[row][place]) })
		b.add(" END")
		if _, err := s.change(ctx, b); err != nil {
			return err
		}
	}
	return nil
}

// wrapRespelledExact does the same for UpdateExact, and makes old describe the row as it is then.
func (s *session) wrapRespelledExact(ctx context.Context, t *table, places []int, old, row []event.Value) error {
	for _, place := range places {
		if bytes.Equal(old[place].Data, row[place].Data) {
			continue
		}
		b := s.startWrapping(t, place)
		b.same(old)
		b.add(") AND ")
		b.respelled(place, row[place])
		b.add(" LIMIT 1")
		n, err := s.change(ctx, b)
		if n > 0 {
			old[place].Data = slices.Concat([]byte("["), old[place].Data, []byte("]"))
		}
		if n > 0 || err != nil {
			return err
		}
	}
	return nil
}

// startWrapping ends in an open bracket, for the condition that finds the rows.
func (s *session) startWrapping(t *table, place int) *statement {
	b := s.start(t, "UPDATE ", t.name, " SET ", t.names[place], "=JSON_ARRAY(", t.names[place], ")")
	b.holdClocks([]int{place})
	b.add(" WHERE (")
	return b
}

// respelled adds the condition that a column equals a document, but is spelled otherwise.
func (b *statement) respelled(place int, v event.Value) {
	b.add(b.names[place], "=")
	b.literal(place, v)
	b.add(" AND NOT ")
	b.sameDocument(place, v)
}

// sameDocument adds the condition that a column of MySQL's JSON type is spelled as a document is.
func (b *statement) sameDocument(place int, v event.Value) {
	b.add("CAST(", b.names[place], " AS BINARY)=CAST(")
	b.literal(place, v)
	b.add(" AS BINARY)")
}
