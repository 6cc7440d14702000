package view

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
)

func TestADefinitionFitsItsView(t *testing.T) {
	source := users()
	source.Columns[3].Default, source.Columns[3].NotNull = "'nobody'::text", true
	source.Columns = append(source.Columns,
		event.Column{Name: "double", Generated: "(level * 2)", Unsent: true}, event.Column{Name: "tail", Generated: `"right"(card, 4)`, Unsent: true})
	source.Indexes = []event.Index{
		{Name: "users_pkey", Columns: []string{"id"}, Primary: true, Unique: true, Constraint: true, Native: "PRIMARY KEY (id)"},
		{Name: "by_email", Columns: []string{"email"}, Unique: true, Native: "USING btree (email text_pattern_ops)"},
		{Name: "by_card", Columns: []string{"card"}, Native: "USING btree (card)"},
		{Name: "by_lower", Native: "USING btree (lower(email))"},
		{Name: "by_level", Native: "USING btree (level) WHERE (level::text <> 'level'::text)"},
	}
	source.Checks = []event.Check{{Name: "users_level", Expression: "(level > 0)"}, {Name: "at", Expression: "(email ~~ '%@%'::text)"}}
	shown, err := viewOf(t, ruleOf("users", Options{
		Exclude: []string{"card"}, Mask: map[string]Mask{"email": Hash}, Rename: "crm.people", RenameColumns: map[string]string{"level": `Ra"nk`},
	})).Table(source)
	want := &event.Table{
		TableName: event.TableName{Schema: "crm", Name: "people"}, Engine: event.Postgres, Key: []int{0},
		Columns: []event.Column{column("id", event.KindInt), column(`Ra"nk`, event.KindInt),
			{Name: "email", Type: maskedType(event.Postgres), NotNull: true}, {Name: "double", Generated: `("Ra""nk" * 2)`, Unsent: true}},
		Indexes: []event.Index{
			{Name: "people_pkey", Columns: []string{"id"}, Primary: true, Unique: true, Constraint: true, Native: "PRIMARY KEY (id)"},
			{Name: "people_by_email", Columns: []string{"email"}, Unique: true},
			{Name: "people_by_level", Native: `USING btree ("Ra""nk") WHERE ("Ra""nk"::text <> 'level'::text)`},
		},
		Checks: []event.Check{{Name: "people_level", Expression: `("Ra""nk" > 0)`}},
		Extras: []string{"generated column tail", "index by_card", "index by_lower", "check at"},
	}
	if err != nil || !reflect.DeepEqual(shown, want) {
		t.Errorf("got  %+v, %v\nwant %+v", shown, err, want)
	}
}

func TestAGeneratedColumnDoesNotGiveAHiddenOneAway(t *testing.T) {
	for engine, expression := range map[event.Engine]string{event.MySQL: "lower(`email`)", event.SQLite: "lower([EMAIL])"} {
		source := users()
		source.Engine, source.Columns = engine, append(source.Columns, event.Column{Name: "folded", Generated: expression})
		_, err := viewOf(t, ruleOf("users", Options{Mask: map[string]Mask{"email": Hash}})).Table(source)
		refused(t, err, `"folded" is generated`)
		shown, err := viewOf(t, ruleOf("users", Options{Columns: []string{"id", "folded"}})).Table(source)
		if err != nil || shown.Columns[1].Generated != "" {
			t.Errorf("named outright: got %+v, %v", shown, err)
		}
	}
}

func TestForeignKeysStayOnlyWhereTheyHold(t *testing.T) {
	hashed := func(column string) Options { return Options{Mask: map[string]Mask{column: Hash}} }
	for _, c := range []struct {
		engine        event.Engine
		child, parent Options
		key, refusal  string
	}{
		{event.Postgres, Options{RenameColumns: map[string]string{"level": "l"}}, Options{Rename: "grades", RenameColumns: map[string]string{"n": "m"}}, "[l] grades [m] false", ""},
		{event.Postgres, hashed("level"), hashed("n"), "[level] levels [n] false", ""},
		{event.Postgres, Options{}, hashed("n"), "", ""},
		{event.Postgres, Options{}, Options{Where: "n > 1"}, "", ""},
		{event.Postgres, Options{Where: "id > 1"}, Options{}, "", ""},
		{event.MySQL, Options{Where: "id > 1"}, Options{}, "[level] levels [n] true", ""},
		{event.MySQL, Options{Where: "level > 1"}, Options{}, "[level] levels [n] true", `the filter tests column "level"`},
		{event.MySQL, Options{}, Options{Where: "n > 1"}, "", "levels has a filter"},
		{event.MySQL, Options{Exclude: []string{"level"}}, Options{}, "", "left out or masked"},
	} {
		source := users()
		source.Engine = c.engine
		source.ForeignKeys = []event.ForeignKey{{Columns: []string{"level"}, Parent: event.TableName{Name: "levels"}, ParentColumns: []string{"n"}, OnDelete: event.SetNull}}
		v, key := viewOf(t, ruleOf("users", c.child), ruleOf("levels", c.parent)), ""
		shown, err := v.Table(source)
		if err != nil {
			t.Fatal(err)
		}
		for _, k := range shown.ForeignKeys {
			key = fmt.Sprint(k.Columns, k.Parent, k.ParentColumns, k.ActionsOnly)
		}
		if err := v.CheckCascades(source); c.refusal != "" {
			refused(t, err, c.refusal)
		} else if err != nil {
			t.Error(err)
		}
		if key != c.key {
			t.Errorf("%+v: the key is %q", c, key)
		}
	}
}
