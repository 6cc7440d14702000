package view

import (
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
)

func listingView(t *testing.T) *View {
	t.Helper()
	star, _ := event.ParsePattern("*")
	named, _ := event.ParsePattern("people")
	v, err := New(Rules{{Pattern: star}, {Pattern: named, Options: Options{Columns: []string{"id", "name"}}}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestRenamesIntoTheList(t *testing.T) {
	v, people := listingView(t), event.TableName{Name: "people"}
	enters := event.Alteration{Renamed: map[string]string{"name": "pin"}}
	for name, c := range map[string]struct {
		alterations []event.Alteration
		reveals     bool
	}{
		"the list has followed": {[]event.Alteration{enters}, false},
		"listed columns swap":   {[]event.Alteration{{Renamed: map[string]string{"name": "id", "id": "name"}}}, false},
		"after a drop":          {[]event.Alteration{{Removed: []string{"NAME"}}, enters}, true},
		"after a rename":        {[]event.Alteration{{Renamed: map[string]string{"old": "name"}}, enters}, true},
		"at once":               {[]event.Alteration{{Renamed: map[string]string{"name": "pin", "pin": "name"}}}, true},
	} {
		for _, a := range c.alterations {
			if !v.MayReveal(people, a) {
				t.Errorf("%s: %+v would not be kept", name, a)
			}
		}
		if err := v.CheckRenames(people, c.alterations); (err != nil) != c.reveals {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestStreamLensRefusesWorkTables(t *testing.T) {
	v := listingView(t)
	for table, refused := range map[string]bool{"_people_gho": true, "_orders_gho": false} {
		insert := event.Event{Op: event.OpInsert, Table: &event.Table{TableName: event.TableName{Name: table}}}
		if _, err := v.StreamLens().Apply(nil, []event.Event{insert}); (err != nil) != refused {
			t.Errorf("%s: got %v", table, err)
		}
	}
}
