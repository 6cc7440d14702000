package verify

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/sqlsync-io/sqlsync/event"
)

// State is how a table came out.
type State string

// The states, of which Equal and Repaired are the good ones.
const (
	Equal     State = "equal"
	Repaired  State = "repaired"
	Differs   State = "differs"
	Unsettled State = "unsettled"
	Failed    State = "failed"
)

// Report is one table's result.
type Report struct {
	Table       string `json:"table"`
	TargetTable string `json:"target_table"`
	State       State  `json:"state"`
	SourceRows  int64  `json:"source_rows"`
	TargetRows  int64  `json:"target_rows"`
	// Missing, Extra and Changed count what was found, and Repaired how much of it was mended.
	Missing   int64 `json:"missing"`
	Extra     int64 `json:"extra"`
	Changed   int64 `json:"changed"`
	Repaired  int64 `json:"repaired"`
	Unsettled int64 `json:"unsettled"`
	// Kept counts the rows that only the target has, where it keeps rows of its own.
	Kept int64 `json:"kept"`
	// Partial is set if the comparison gave up counting.
	Partial bool `json:"partial"`
	// Rows lists some of the rows, and Unlisted counts the rest.
	Rows     []Difference `json:"rows"`
	Unlisted int64        `json:"unlisted"`
	Notes    []string     `json:"notes"`
	Error    string       `json:"error,omitempty"`
}

// Difference is a row that is not known to be equal.
type Difference struct {
	// Kind is "missing", "extra", "changed" or "unsettled".
	Kind string `json:"kind"`
	// Key holds the whole row of a table without a key.
	Key Fields `json:"key"`
	// Copies is how many such rows are missing or extra.
	Copies   int64    `json:"copies,omitempty"`
	Columns  []Column `json:"columns,omitempty"`
	Repaired bool     `json:"repaired"`
	// Problem says why the row was not repaired, or cannot be.
	Problem string `json:"problem,omitempty"`
}

// Column is a value that differs. The source's is given as the target should hold it.
type Column struct {
	Name   string          `json:"name"`
	Source json.RawMessage `json:"source"`
	Target json.RawMessage `json:"target"`
	// Offset is the byte at which excerpts of long values begin.
	Offset int `json:"offset,omitempty"`
}

// Field is a column's name and value.
type Field struct {
	Name  string
	Value json.RawMessage
}

// Fields is an object in JSON.
type Fields []Field

// MarshalJSON keeps the fields in their order.
func (fields Fields) MarshalJSON() ([]byte, error) {
	text := []byte("{")
	for i, f := range fields {
		if i > 0 {
			text = append(text, ',')
		}
		text = event.AppendValueJSON(text, event.KindText, event.Value{Class: event.Plain, Data: []byte(f.Name)})
		text = append(append(text, ':'), f.Value...)
	}
	return append(text, '}'), nil
}

// Note adds a remark, once.
func (r *Report) Note(text string) {
	if !slices.Contains(r.Notes, text) {
		r.Notes = append(r.Notes, text)
	}
}

func (r *Report) agrees() bool { return r.Missing+r.Extra+r.Changed == r.Repaired && r.Unsettled == 0 }

// Conclude sets the state, given how the comparison ended.
func (r *Report) Conclude(err error) {
	if err != nil {
		r.Error = err.Error()
	}
	switch {
	case err != nil && !errors.Is(err, ErrUnsettled):
		r.State = Failed
	case r.Missing+r.Extra+r.Changed > r.Repaired:
		r.State = Differs
	case err != nil || r.Unsettled > 0:
		r.State = Unsettled
	case r.Repaired > 0:
		r.State = Repaired
	default:
		r.State = Equal
	}
}

// weight is the number of rows that a suspect stands for.
func (x *suspect) weight() int64 {
	surplus := int64(x.now[onSource].copies - x.now[onTarget].copies)
	return max(surplus, -surplus, 1)
}

// record counts a suspect, and returns its place in the report's rows, or -1.
func (t *comparison) record(x *suspect, proven bool) int {
	r, source, target := t.report, &x.now[onSource], &x.now[onTarget]
	var d Difference
	switch {
	case !proven:
		d.Kind = "unsettled"
		r.Unsettled++
	case source.copies > target.copies:
		d.Kind, d.Copies = "missing", x.weight()
		r.Missing += d.Copies
	case source.copies < target.copies:
		d.Kind, d.Copies = "extra", x.weight()
		r.Extra += d.Copies
	default:
		d.Kind = "changed"
		r.Changed++
	}
	row := source.row
	if row == nil {
		row = target.row
	}
	if len(r.Rows) >= t.Limit || row == nil {
		r.Unlisted++
		return -1
	}
	d.Key = t.keyOf(row)
	if source.misfit != nil {
		d.Problem = source.misfit.Error()
	}
	if proven && source.row != nil && target.row != nil {
		for _, place := range x.wrong {
			d.Columns = append(d.Columns, contrast(t.Columns[place], source.row.At(place), target.row.At(place)))
		}
	}
	r.Rows = append(r.Rows, d)
	return len(r.Rows) - 1
}

// The most bytes that are shown of a key's value and of any other, and how many come before a difference.
const keyBytes, valueBytes, leadingBytes = 1024, 96, 32

func (t *comparison) keyOf(row event.Row) (key Fields) {
	for place, v := range row.Values(nil) {
		if c := t.Columns[place]; t.Key == nil {
			key = append(key, Field{c.Name, excerpt(c, v, 0, valueBytes)})
		} else if slices.Contains(t.Key, place) {
			key = append(key, Field{c.Name, excerpt(c, v, 0, keyBytes)})
		}
	}
	return key
}

// contrast shows long values around the first byte in which they differ.
func contrast(c event.Column, source, target event.Value) Column {
	same := 0
	for same < min(len(source.Data), len(target.Data)) && source.Data[same] == target.Data[same] {
		same++
	}
	from := 0
	if max(len(source.Data), len(target.Data)) > valueBytes {
		from = runeStart(source.Data, max(same-leadingBytes, 0))
	}
	return Column{c.Name, excerpt(c, source, from, valueBytes), excerpt(c, target, from, valueBytes), from}
}

func runeStart(data []byte, at int) int {
	for least := max(at-utf8.UTFMax, 0); at > least && at < len(data) && !utf8.RuneStart(data[at]); {
		at--
	}
	return at
}

// excerpt returns a value as events spell it in JSON, or else a string with a part of it, bytes in hex.
func excerpt(c event.Column, v event.Value, from, most int) json.RawMessage {
	kind := c.Type.Kind
	if v.Class == event.Absent { // it does not fit the column
		v.Class, kind = event.Plain, event.KindText
	}
	if from == 0 && len(v.Data) <= most {
		return event.AppendValueJSON(nil, kind, v)
	}
	to := runeStart(v.Data, min(from+most, len(v.Data)))
	part := string(v.Data[from:to])
	if kind == event.KindBytes || v.Class == event.Blob {
		part = fmt.Sprintf("%x", part)
	}
	if from > 0 {
		part = "…" + part
	}
	if to < len(v.Data) {
		part += "…"
	}
	return event.AppendValueJSON(nil, event.KindText, event.Value{Class: event.Plain, Data: []byte(part)})
}
