package event_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
)

func TestAlterationSurvivesItsEvent(t *testing.T) {
	old := event.TableName{Name: "kv"}
	want := event.Alteration{
		Cause: "was altered", After: 7, Removed: []string{"x"}, Renamed: map[string]string{"b": "a"},
		Added: map[string]event.Value{"a": {Class: event.Plain, Data: []byte{0, 0xff}}},
		Definition: &event.Table{TableName: event.TableName{Name: "pairs"}, Key: []int{0}, Columns: []event.Column{
			{Name: "b", Type: event.Type{Kind: event.KindInt}}, {Name: "a", Type: event.Type{Kind: event.KindBytes, Native: "bytea"}},
		}},
	}
	e := want.Event(old)
	if got := e.Alteration(); !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
	const change = `"change":{"schema":"","table":"pairs","dropped":false,"recopy":false,"columns":[{"name":"b","type":"int"},{"name":"a","type":"bytea"}],` +
		`"key":["b"],"added":{"a":"AP8="},"renamed":{"b":"a"},"removed":["x"]}`
	if got := string(new(event.JSONEncoder).Append(nil, &e)); !strings.Contains(got, change) {
		t.Errorf("%s lacks %s", got, change)
	}

	want.Added["a"] = event.Value{Class: event.Absent}
	for _, uncertain := range []event.Alteration{want, {Cause: "tells nothing"}} {
		if e := uncertain.Event(old); !e.Alteration().Recopy {
			t.Errorf("%+v asks for no copy", uncertain)
		}
	}
}

func TestWidens(t *testing.T) {
	for _, c := range []struct {
		was, is event.Type
		widens  bool
	}{
		{event.Type{Kind: event.KindInt, Size: 32}, event.Type{Kind: event.KindInt, Size: 64}, true},
		{event.Type{Kind: event.KindInt, Size: 32, Unsigned: true}, event.Type{Kind: event.KindInt, Size: 32}, false},
		{event.Type{Kind: event.KindInt, Size: 32}, event.Type{Kind: event.KindInt, Size: 64, Unsigned: true}, false},
		{event.Type{Kind: event.KindText, Size: 5}, event.Type{Kind: event.KindText}, true},
		{event.Type{Kind: event.KindText}, event.Type{Kind: event.KindText, Size: 5}, false},
		{event.Type{Kind: event.KindBytes, Size: 4, Fixed: true}, event.Type{Kind: event.KindBytes, Size: 8, Fixed: true}, false},
		{event.Type{Kind: event.KindDecimal, Size: 6, Scale: 2}, event.Type{Kind: event.KindDecimal, Size: 9, Scale: 2}, true},
		{event.Type{Kind: event.KindDecimal, Size: 6, Scale: 2}, event.Type{Kind: event.KindDecimal, Size: 9, Scale: 1}, false},
		{event.Type{Kind: event.KindFloat, Size: 32}, event.Type{Kind: event.KindFloat, Size: 64}, false},
		{event.Type{Kind: event.KindEnum, Labels: []string{"a", "c"}}, event.Type{Kind: event.KindEnum, Labels: []string{"a", "b", "c"}}, true},
		{event.Type{Kind: event.KindEnum, Labels: []string{"a", "c"}}, event.Type{Kind: event.KindEnum, Labels: []string{"a", "b"}}, false},
	} {
		if got := c.is.Widens(c.was); got != c.widens {
			t.Errorf("%+v widens %+v: %t", c.is, c.was, got)
		}
	}
}
