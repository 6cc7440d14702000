package publish

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/goccy/go-yaml"

	"github.com/sqlsync-io/sqlsync/client/wire"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/source"
)

const declared = `
tables:
  - name: t
    key: [id]
    columns: [{name: id, type: int}, {name: b, type: bool}, {name: f, type: float}, {name: d, type: decimal, size: 5, scale: 2},
      {name: s, type: text, size: 3}, {name: y, type: bytes}, {name: day, type: date}, {name: at, type: instant},
      {name: u, type: uuid}, {name: j, type: json}]
  - {name: untaken, key: [id], columns: [{name: id, type: int}]}`

func newSource(params string) (*Source, error) {
	pattern, _ := event.ParsePattern("t")
	made, err := New(context.Background(), source.Params{Tables: event.Selection{pattern}, Decode: func(into any) error { return yaml.Unmarshal([]byte(params), into) }})
	s, _ := made.(*Source)
	return s, err
}

func tables(t testing.TB) map[string]*table {
	s, err := newSource(declared)
	if err != nil {
		t.Fatal(err)
	}
	return s.tables
}

func upsert(sequence int, row string) string {
	return fmt.Sprintf(`{"seq":%d,"op":"upsert","table":"t","row":%s}`+"\n", sequence, row)
}

func TestValuesComeOutAsTheyWentIn(t *testing.T) {
	body := upsert(1, `{ "j": {"a": ["}", 1]}, "\u0069d": -9223372036854775808, "b": true, "f": 1e300, "d": 1.5, "s": "\"é\ud83d\ude00", "y": "AP8=",`+
		`"day": "2027-01-04", "at": "2027-01-04T12:00:00.5+01:00", "u": null}`) + "\n" + `{"row":{"id":7,"s":"ignored"},"table":"public.t","op":"delete","seq":5}`
	writes, err := parse(tables(t), []byte(body), true)
	if err = errors.Join(err, rejection(writes)); err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{
		`{"id":-9223372036854775808,"b":true,"f":1e+300,"d":"1.50","s":"\"é😀","y":"AP8=","day":"2027-01-04","at":"2027-01-04T11:00:00.5Z","u":null,"j":"{\"a\": [\"}\", 1]}"}`,
		`{"id":7}`,
	} {
		if got := new(event.JSONEncoder).AppendRow(nil, writes[i].table.Table, writes[i].row); string(got) != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}

var badBodies = map[string]wire.Code{
	upsert(1, `{"id":01}`):       wire.IllTyped,
	upsert(1, `{"id":1,}`):       wire.IllTyped,
	upsert(1, `{"id":1,"j":[}}`): wire.IllTyped,
	`{"seq":1,"op":"upsert","table":"t","row":[},"row":{"id":1}}`: wire.BadRequest,
	upsert(1, `{}`):                                        wire.IllTyped,
	upsert(1, `[]`):                                        wire.IllTyped,
	upsert(1, `{"id":1.5}`):                                wire.IllTyped,
	upsert(1, `{"id":1e999999999}`):                        wire.IllTyped,
	upsert(1, `{"id":9223372036854775808}`):                wire.IllTyped,
	upsert(1, `{"id":1,"id":2}`):                           wire.IllTyped,
	upsert(1, `{"id":1,"nope":2}`):                         wire.IllTyped,
	upsert(1, `{"id":1,"b":"yes"}`):                        wire.IllTyped,
	upsert(1, `{"id":1,"d":"1.234"}`):                      wire.IllTyped,
	upsert(1, `{"id":1,"s":"four"}`):                       wire.IllTyped,
	upsert(1, `{"id":1,"s":4}`):                            wire.IllTyped,
	upsert(1, `{"id":1,"s":"\u0000"}`):                     wire.IllTyped,
	upsert(1, `{"id":1,"s":"\ud83d"}`):                     wire.IllTyped,
	upsert(1, "{\"id\":1,\"s\":\"\xff\"}"):                 wire.IllTyped,
	upsert(1, `{"id":1,"y":"?"}`):                          wire.IllTyped,
	upsert(1, `{"id":1,"day":"2027-02-30"}`):               wire.IllTyped,
	upsert(1, `{"id":1,"at":"2027-01-04T12:00:00"}`):       wire.IllTyped,
	`{"seq":1,"op":"upsert","table":"x","row":{}}`:         wire.UnknownTable,
	`{"seq":1,"op":"upsert","table":"untaken","row":{}}`:   wire.UnknownTable,
	`{"seq":1,"op":"insert","table":"t","row":{"id":1}}`:   wire.BadRequest,
	`{"seq":1,"op":"upsert","table":"t","after":{"id":1}}`: wire.BadRequest,
	`{"seq":1,"op":"upsert","table":"t","row":{"id":1}`:    wire.BadRequest,
	`{"op":"upsert","table":"t","row":{"id":1}}`:           wire.BadRequest,
	upsert(2, `{"id":1}`) + upsert(2, `{"id":1}`):          wire.BadRequest,
}

func TestBadWritesAreNamed(t *testing.T) {
	check := func(body string, want wire.Code) {
		writes, err := parse(tables(t), []byte(body), true)
		if err == nil && writes[0].refusal != nil {
			err = writes[0].refusal
		}
		if !errors.Is(err, want) {
			t.Errorf("%.80s: got %v, want %s", body, err, want)
		}
	}
	for body, want := range badBodies {
		check(body, want)
	}
	check(upsert(1, `{"id":1,"j":"`+strings.Repeat("x", wire.MaxWriteSize)+`"}`), wire.TooLarge)
	check(strings.Repeat("{}\n", wire.MaxWrites+1), wire.TooLarge)
}

func FuzzParse(f *testing.F) {
	for body := range badBodies {
		f.Add([]byte(body))
	}
	f.Add([]byte(upsert(1, `{"id":1,"j":[{"a":"\\"}],"s":"\n", "f":"NaN"}`)))
	known := tables(f)
	f.Fuzz(func(t *testing.T, body []byte) {
		writes, err := parse(known, body, true)
		if errors.Is(err, wire.BadRequest) && strings.Contains(err.Error(), errSyntax.Error()) && !bytes.Contains(body, []byte{'\n'}) && json.Valid(body) && body[0] == '{' {
			t.Fatalf("%q is taken for malformed", body)
		}
		for _, w := range writes {
			if w.refusal != nil {
				continue
			}
			if len(w.row.Values(nil)) != len(w.table.Columns) || !json.Valid(new(event.JSONEncoder).AppendRow(nil, w.table.Table, w.row)) {
				t.Fatalf("%q gives the row %q", body, w.row)
			}
			// A delete does not look into the columns that it has no use for.
			if line := bytes.Split(body, []byte{'\n'})[w.line-1]; !w.deletes && !json.Valid(bytes.TrimSpace(line)) {
				t.Fatalf("%q is taken for JSON", line)
			}
		}
	})
}

func FuzzShortcutsAgreeWithTheGeneralWay(f *testing.F) {
	for _, text := range []string{"0", "007", "123456789012345678", "2027-01-04T12:00:00Z", "2027-01-04T12:00:00.120Z", "2027-01-04T12:00:00.123456Z",
		"2027-01-04T12:00:00,1Z", "2027-01-04T1:00:00.1Z", "0000-01-01T00:00:00Z", "2027-02-30T12:00:00Z",
		"0.00", "0.50", "00.50", "-0.00", "1.5", "1.e1", "123.45", "1234.56", "99999999.99", "999999999.99"} {
		f.Add(text)
	}
	table := tables(f)["t"]
	f.Fuzz(func(t *testing.T, text string) {
		column, value := table.places["id"], `"`+text+`"`
		switch {
		case isPlainInstant([]byte(text)):
			column = table.places["at"]
		case isPlainDecimal(table.Columns[table.places["d"]].Type, []byte(text)):
			column = table.places["d"]
		case isSmallInteger([]byte(text)):
			value = text
		default:
			return
		}
		got, _ := appendValue(nil, table.Table, column, []byte(value))
		if want, err := event.Row(nil).AppendGo(table.Table, column, text); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("%s gives %q, want %q: %v", text, got, want, err)
		}
	})
}

func TestBadDeclarations(t *testing.T) {
	for params, want := range map[string]string{
		`tables: []`: "declare the tables",
		`tables: [{name: t, columns: [{name: id, type: int}]}]`:                     "needs a key",
		`tables: [{name: t, key: [x], columns: [{name: id, type: int}]}]`:           `names "x"`,
		`tables: [{name: t, key: [id], columns: [{name: id, type: integer}]}]`:      "use one of",
		`tables: [{name: t, key: [id], columns: [{name: id, type: float}]}]`:        "another type",
		`tables: [{name: t, key: [id], columns: [{name: id, type: int, size: 3}]}]`: "takes a size",
	} {
		if _, err := newSource(params); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", params, err, want)
		}
	}
}

// sink keeps the last checkpoint, and counts events.
type sink struct {
	source.Sink
	at     source.Checkpoint
	events int
}

func (s *sink) Begin(txn event.Transaction)                       { s.at.Position = txn.Position }
func (s *sink) Add(*event.Event) error                            { s.events++; return nil }
func (s *sink) Commit(state []byte) error                         { s.at.State = state; return nil }
func (s *sink) Advance(to source.Checkpoint) error                { s.at = to; return nil }
func (s *sink) Flush() error                                      { return nil }
func (s *sink) Capturing([]event.TableName, event.Position) error { return nil }

// start runs a new Source from the sink's checkpoint.
func start(t *testing.T, into *sink) (s *Source, stop func()) {
	s, err := newSource(declared)
	if err = errors.Join(err, s.Init(t.Context(), into.at, into)); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = s.Traverse(ctx, into.at, into) })
	return s, func() { cancel(); running.Wait() }
}

func TestRepeatsAreDroppedAcrossRestartsAndAcknowledgedOnlyWhenSafe(t *testing.T) {
	into := new(sink)
	s, stop := start(t, into)
	expired, expire := context.WithCancel(t.Context())
	expire()
	publish := func(name, body string, want wire.Receipt) *Commit {
		t.Helper()
		c, err := s.Publish(t.Context(), name, []byte(body))
		if err != nil || c.Receipt != want {
			t.Fatalf("got %+v, %v; want %+v", c, err, want)
		}
		return c
	}
	one, two := upsert(1, `{"id":1}`), upsert(2, `{"id":2}`)
	if _, err := s.Publish(t.Context(), "a", []byte(one+upsert(2, `{}`))); !errors.Is(err, wire.Rejected) || into.events != 0 {
		t.Fatalf("a publish with a bad line has left %d events: %v", into.events, err)
	}
	first := publish("a", one, wire.Receipt{Written: 1})
	stop()

	s, stop = start(t, into)
	defer stop()
	repeat := publish("a", one, wire.Receipt{Repeated: 1})
	if first.Persisted(expired) == nil || repeat.Persisted(expired) == nil {
		t.Error("a write is acknowledged before it is safe")
	}
	_ = s.SaveCheckpoint(t.Context(), into.at, false)
	if later := publish("a", one+two, wire.Receipt{Written: 1, Repeated: 1}); repeat.Persisted(expired) != nil || later.Persisted(expired) == nil {
		t.Error("just the safe write must be acknowledged")
	}
	if publish("b", one, wire.Receipt{Written: 1}); into.events != 3 {
		t.Errorf("the sink has %d events", into.events)
	}
}

func TestOnlyALongQuietPublisherIsForgotten(t *testing.T) {
	now, known := time.Now(), publishers{}
	for i := range MaxPublishers {
		known[fmt.Sprint(i)] = publisher{sequence: 1, hour: hourOf(now) - uint64(i%24)}
	}
	known["7"] = publisher{hour: hourOf(now) - 48}
	known, err := decodePublishers(known.encode(), 0)
	if err != nil || known.makeRoom("7", now) != nil || !errors.Is(known.makeRoom("new", now), wire.TooMany) {
		t.Fatal("just the known publishers must have room", err)
	}
	if err := known.makeRoom("new", now.Add(6*24*time.Hour)); err != nil || len(known) != MaxPublishers-1 || known["7"].hour != 0 {
		t.Errorf("the quietest is not forgotten: %v", err)
	}
}
