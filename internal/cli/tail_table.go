package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/plain"
)

const (
	changeFormat = "%-12s  %-8s  %-16s  %s\n"
	// shownRunes is how much of a value the table shows.
	shownRunes = 80
)

var opNames = map[string]string{"c": "insert", "u": "update", "d": "delete", "r": "read", "t": "truncate", "s": "schema"}

// printChange writes an event's JSON as a line for people, under a heading if it is the first.
func printChange(out io.Writer, envelope []byte, first bool) error {
	var change struct {
		Op, Cause     string
		Before, After jsonColumns
		Source        struct {
			Schema, Table string
			Millis        int64 `json:"ts_ms"`
		}
	}
	if err := json.Unmarshal(envelope, &change); err != nil {
		return fmt.Errorf("reading an event: %w", err)
	}
	table := event.TableName{Schema: change.Source.Schema, Name: change.Source.Table}
	if table.InDefaultSchema() {
		table.Schema = ""
	}
	var heading string
	if first {
		heading = fmt.Sprintf(changeFormat, "COMMITTED", "CHANGE", "TABLE", "ROW")
	}
	_, err := fmt.Fprintf(out, "%s"+changeFormat, heading, time.UnixMilli(change.Source.Millis).Format("15:04:05.000"), opNames[change.Op],
		plain.Line(table.String()), plain.Line(cmp.Or(change.Cause, describeRow(change.Before, change.After))))
	return err
}

// describeRow shows the new row, with the old values that differ, or else the old row.
func describeRow(before, after jsonColumns) string {
	if after == nil {
		after = before
	}
	shown := make([]string, len(after))
	for i, column := range after {
		shown[i] = column.name + "="
		if was := slices.IndexFunc(before, func(c jsonColumn) bool { return c.name == column.name }); was >= 0 && before[was] != column {
			shown[i] += shorten(before[was].value) + " → "
		}
		shown[i] += shorten(column.value)
	}
	return strings.Join(shown, "  ")
}

func shorten(value string) string {
	if start := fmt.Sprintf("%.*s", shownRunes, value); start != value {
		return start + "…"
	}
	return value
}

// jsonColumns is a JSON object in the order of its keys, with values as JSON text.
type jsonColumns []jsonColumn

type jsonColumn struct{ name, value string }

func (c *jsonColumns) UnmarshalJSON(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if opening, err := decoder.Token(); err != nil || opening != json.Delim('{') {
		return err
	}
	for decoder.More() {
		var value json.RawMessage
		name, err := decoder.Token()
		if err := cmp.Or(err, decoder.Decode(&value)); err != nil {
			return err
		}
		*c = append(*c, jsonColumn{fmt.Sprint(name), string(value)})
	}
	return nil
}
