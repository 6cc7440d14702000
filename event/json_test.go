package event_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/sqlsync-io/sqlsync/event"
)

func jsonOfValue(kind event.Kind, class event.Class, data string) string {
	table := &event.Table{Columns: []event.Column{{Name: "v", Type: event.Type{Kind: kind}}}}
	row := new(event.JSONEncoder).AppendRow(nil, table, event.Row(nil).AppendString(class, data))
	return strings.TrimSuffix(strings.TrimPrefix(string(row), `{"v":`), "}")
}

func TestJSONValues(t *testing.T) {
	for _, c := range []struct {
		kind       event.Kind
		class      event.Class
		data, want string
	}{
		{event.KindText, event.Null, "", `null`},
		{event.KindText, event.Plain, "", `""`},
		{event.KindText, event.Plain, "a\"\\\n\x00é<", `"a\"\\\n\u0000é<"`},
		{event.KindText, event.Plain, "caf\xe9", `{"base64":"Y2Fm6Q=="}`},
		{event.KindBool, event.Plain, "t", `true`},
		{event.KindBool, event.Plain, "f", `false`},
		{event.KindInt, event.Plain, "18446744073709551615", `18446744073709551615`},
		{event.KindInt, event.Plain, "-9223372036854775808", `-9223372036854775808`},
		{event.KindDecimal, event.Plain, "1.50", `"1.50"`},
		{event.KindFloat, event.Plain, "-1.5e-07", `-1.5e-07`},
		{event.KindFloat, event.Plain, "NaN", `"NaN"`},
		{event.KindFloat, event.Plain, "-Infinity", `"-Infinity"`},
		{event.KindBytes, event.Plain, "\x00\xff", `"AP8="`},
		{event.KindJSON, event.Plain, "null", `"null"`},
		{event.KindArray, event.Plain, `{1,"a"}`, `"{1,\"a\"}"`},
		{event.KindTime, event.Plain, "-838:59:59", `"-838:59:59"`},
		{event.KindDate, event.Plain, "2024-02-29", `"2024-02-29"`},
		{event.KindDate, event.Plain, "0001-01-01 BC", `"0000-01-01"`},
		{event.KindDate, event.Plain, "12345-01-01", `"+12345-01-01"`},
		{event.KindDate, event.Plain, "-infinity", `"-infinity"`},
		{event.KindTimestamp, event.Plain, "2024-02-29 01:02:03.45", `"2024-02-29T01:02:03.45"`},
		{event.KindTimestamp, event.Plain, "0000-00-00 00:00:00", `"0000-00-00T00:00:00"`},
		{event.KindInstant, event.Plain, "2024-02-29 01:02:03+00", `"2024-02-29T01:02:03Z"`},
		{event.KindInstant, event.Plain, "0044-03-15 12:00:00+00 BC", `"-0043-03-15T12:00:00Z"`},

		{event.KindBool, event.Integer, "1", `true`},
		{event.KindBool, event.Integer, "2", `2`},
		{event.KindBool, event.Text, "t", `"t"`},
		{event.KindInt, event.Text, "12", `"12"`},
		{event.KindInt, event.Real, "1.5", `1.5`},
		{event.KindDecimal, event.Real, "1.5", `"1.5"`},
		{event.KindTimestamp, event.Integer, "1700000000", `1700000000`},
		{event.KindTimestamp, event.Text, "2024-02-29 at noon", `"2024-02-29 at noon"`},
		{event.KindAny, event.Blob, "ab", `{"base64":"YWI="}`},
		{event.KindBytes, event.Blob, "ab", `"YWI="`},
		{event.KindBytes, event.Text, "ab", `"YWI="`},
	} {
		if got := jsonOfValue(c.kind, c.class, c.data); got != c.want {
			t.Errorf("%s %q of class %d is %s, want %s", c.kind, c.data, c.class, got, c.want)
		}
	}
}

func TestAnyBytesGiveOneLineOfJSONAndTextReadsBack(t *testing.T) {
	kinds := []event.Kind{event.KindBool, event.KindInt, event.KindFloat, event.KindDecimal, event.KindBytes, event.KindDate, event.KindInstant}
	texts := rapid.OneOf(rapid.String(), rapid.StringMatching(`[-+0-9.eE]{0,6}`), rapid.StringMatching(`\d{4,5}-..-.[ :"\\0-9+]{0,8}( BC)?`),
		rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))
	rapid.Check(t, func(t *rapid.T) {
		data := texts.Draw(t, "data")
		for _, kind := range kinds {
			for class := event.Plain; class <= event.Blob; class++ {
				if got := jsonOfValue(kind, class, data); !json.Valid([]byte(got)) || !utf8.ValidString(got) || strings.Contains(got, "\n") {
					t.Fatalf("%s of class %d is %s", kind, class, got)
				}
			}
		}
		var text string
		var binary struct{ Base64 []byte }
		encoded := []byte(jsonOfValue(event.KindText, event.Plain, data))
		if json.Unmarshal(encoded, &text) != nil && json.Unmarshal(encoded, &binary) == nil {
			text = string(binary.Base64)
		}
		if text != data {
			t.Fatalf("%s reads back as %q", encoded, text)
		}
	})
}

func TestEveryByteIsEscapedAtEveryPlaceInAWord(t *testing.T) {
	for c := range 256 {
		for place := range 9 {
			text := []byte("plain text of some length")
			text[place] = byte(c)
			encoded := jsonOfValue(event.KindText, event.Plain, string(text))
			var back string
			if err := json.Unmarshal([]byte(encoded), &back); c < utf8.RuneSelf && (err != nil || back != string(text)) || c >= utf8.RuneSelf && encoded[0] != '{' {
				t.Fatalf("%q is %s", text, encoded)
			}
		}
	}
}

var jsonOrders = &event.Table{
	TableName: event.TableName{Schema: "public", Name: "orders"}, Key: []int{1},
	Columns: []event.Column{{Name: "no\"te", Type: event.Type{Kind: event.KindText}}, {Name: "id", Type: event.Type{Kind: event.KindInt}}},
}

// jsonOrder takes "?" for an absent value.
func jsonOrder(values ...string) (row event.Row) {
	for _, value := range values {
		if value == "?" {
			row = row.AppendHeader(event.Absent, 0)
		} else {
			row = row.AppendString(event.Plain, value)
		}
	}
	return row
}

func TestJSONEnvelopes(t *testing.T) {
	const source = `"ts_ms":NOW,"source":{"db":"shop","schema":"public","table":"orders","ts_ms":1798900000120},`
	const streamed = source + `"transaction":{"id":"255","total_order":3},"possible_duplicate":false}`
	now := regexp.MustCompile(`"ts_ms":\d{13},`)
	encoder := event.JSONEncoder{Database: "shop"}
	for _, c := range []struct {
		event     event.Event
		want, key string
	}{
		{event.Event{Op: event.OpInsert, After: jsonOrder("a", "7")}, `"c","before":null,"after":{"no\"te":"a","id":7},` + streamed, `{"id":7}`},
		{event.Event{Op: event.OpUpdate, After: jsonOrder("?", "7")}, `"u","before":{"id":7},"after":{"id":7},` + streamed, `{"id":7}`},
		{event.Event{Op: event.OpUpdate, Before: jsonOrder("?", "7"), After: jsonOrder("?", "8")}, `"u","before":{"id":7},"after":{"id":8},` + streamed, `{"id":8}`},
		{event.Event{Op: event.OpUpdate, Before: jsonOrder("?", "7"), After: jsonOrder("b", "?")}, `"u","before":{"id":7},"after":{"no\"te":"b"},` + streamed, `{"id":7}`},
		{event.Event{Op: event.OpDelete, Before: jsonOrder("?", "7")}, `"d","before":{"id":7},"after":null,` + streamed, `{"id":7}`},
		{event.Event{Op: event.OpTruncate}, `"t","before":null,"after":null,` + streamed, `null`},
		{event.SchemaChange(jsonOrders.TableName, "was dropped"), `"s","before":null,"after":null,"cause":"was dropped","change":{"schema":"public","table":"orders","dropped":false,"recopy":true},` + streamed, `null`},
		{event.Event{Op: event.OpRead, After: jsonOrder("a", "7"), PossibleDuplicate: true},
			`"r","before":null,"after":{"no\"te":"a","id":7},` + source + `"transaction":null,"possible_duplicate":true}`, `{"id":7}`},
	} {
		e := &c.event
		if e.Table == nil {
			e.Table = jsonOrders
		}
		e.TotalOrder, e.Transaction = 3, event.Transaction{Position: 255, CommitMicros: 1798900000120999}
		got := now.ReplaceAllString(string(encoder.Append(nil, e)), `"ts_ms":NOW,`)
		if want := `{"id":"` + e.ID() + `","op":` + c.want; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		if got, want := string(encoder.AppendKey(nil, e)), `{"schema":"public","table":"orders","key":`+c.key+`}`; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		buffer := make([]byte, 0, 1024)
		if n := testing.AllocsPerRun(10, func() { encoder.AppendKey(encoder.Append(buffer, e), e) }); n > 0 && e.Op != event.OpRead && e.Op != event.OpSchemaChange {
			t.Errorf("encoding op %c allocates %v times", e.Op, n)
		}
	}
}
