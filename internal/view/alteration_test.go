package view

import (
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
)

func TestAlterationsShowNothingHidden(t *testing.T) {
	people := event.TableName{Name: "people"}
	defined := func(table string, columns ...string) *event.Table {
		definition := &event.Table{TableName: event.TableName{Name: table}, Engine: event.MySQL}
		for _, name := range columns {
			definition.Columns = append(definition.Columns, event.Column{Name: name, Type: event.Type{Kind: event.KindText}})
		}
		return definition
	}
	star, err := event.ParsePattern("*")
	if err != nil {
		t.Fatal(err)
	}
	named, _ := event.ParsePattern("people")
	v, err := New(Rules{{Pattern: star}, {Pattern: named, Options: Options{Where: `town != "x"`, Exclude: []string{"pin"}, Mask: map[string]Mask{"email": Redact}}}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	show := func(a event.Alteration) (event.Alteration, error) {
		shown, err := v.Lens().Apply(nil, []event.Event{a.Event(people)})
		if err != nil {
			return a, err
		}
		if strings.Contains(string(new(event.JSONEncoder).Append(nil, &shown[0])), "secret") {
			t.Errorf("%+v shows a hidden value", a)
		}
		return shown[0].Alteration(), nil
	}

	secret := event.Value{Class: event.Plain, Data: []byte("secret")}
	remade := event.Alteration{Definition: defined("people", "town", "pin", "email"), Removed: []string{"pin", "email"},
		Added: map[string]event.Value{"pin": secret, "email": secret}}
	if a, err := show(remade); err != nil || a.Recopy || len(a.Added) != 1 || string(a.Added["email"].Data) != redacted {
		t.Errorf("columns that were made anew are shown as %+v: %v", a, err)
	}
	refiltered := event.Alteration{Definition: remade.Definition, Removed: []string{"town"}, Added: map[string]event.Value{"town": {}}}
	if a, err := show(refiltered); err != nil || !a.Recopy {
		t.Errorf("a filter on a column that was made anew gives %+v: %v", a, err)
	}
	for cause, a := range map[string]event.Alteration{
		`now called "address"`: {Definition: defined("people", "town", "pin", "address", "email"),
			Renamed: map[string]string{"address": "EMAIL"}, Added: map[string]event.Value{"email": {}}},
		`no column "pin"`:    {Definition: defined("people", "town", "email"), Removed: []string{"pin"}},
		"renamed to members": {Definition: defined("members", "town", "pin", "email")},
		"a star matches":     {Dropped: true},
	} {
		if _, err := show(a); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("want a refusal with %q, got %v", cause, err)
		}
	}
}
