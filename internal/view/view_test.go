package view

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

var secret = []byte("a secret")

func ruleOf(table string, options Options) Rule {
	pattern, err := event.ParsePattern(table)
	if err != nil {
		panic(err)
	}
	return Rule{pattern, options}
}

func viewOf(t rapid.TB, rules ...Rule) *View {
	t.Helper()
	v, err := New(rules, secret)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func column(name string, kind event.Kind) event.Column {
	return event.Column{Name: name, Type: event.Type{Kind: kind}}
}

func users() *event.Table {
	return &event.Table{TableName: event.TableName{Schema: "public", Name: "users"}, Engine: event.Postgres, Key: []int{1}, Columns: []event.Column{
		column("card", event.KindText), column("id", event.KindInt), column("level", event.KindInt), column("email", event.KindText),
	}}
}

// row makes a row of its values, where "-" is absent and "" is NULL.
func row(values ...string) (r event.Row) {
	for _, v := range values {
		switch v {
		case "-":
			r = r.Append(event.Value{Class: event.Absent})
		case "":
			r = r.Append(event.Value{Class: event.Null})
		default:
			r = r.AppendString(event.Plain, v)
		}
	}
	return r
}

func text(r event.Row) string {
	var words []string
	for _, v := range r.Values(nil) {
		if words = append(words, string(v.Data)); v.Class == event.Absent {
			words[len(words)-1] = "-"
		}
	}
	return strings.Join(words, ",")
}

func refused(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want a refusal with %q", err, cause)
	}
}

func TestAFilteredStreamLeadsToTheFilteredTable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		options, table := Options{Where: rapid.SampledFrom([]string{"level > 1", "level == nil or id == 1", `card != "x"`, ""}).Draw(t, "where"), Rename: "people"}, users()
		if rapid.Bool().Draw(t, "reshaped") {
			options.Exclude, options.Mask = []string{"card"}, map[string]Mask{"id": Hash, "email": Hash}
		}
		lens := viewOf(t, ruleOf("users", options)).Lens()
		source, target := map[string][]string{}, map[string]event.Row{}
		apply := func(e event.Event, to map[string]event.Row) {
			e.Table = table
			shown, err := lens.Apply(nil, []event.Event{e})
			if err != nil {
				t.Fatal(err)
			}
			for _, e := range shown {
				key := func(r event.Row) string { return string(r.At(e.Table.Key[0]).Data) }
				if e.Before != nil {
					old, had := to[key(e.Before)]
					if !had {
						t.Fatalf("%c of a row that was not shown", e.Op)
					}
					if delete(to, key(e.Before)); e.After != nil {
						e.After = event.Row(nil).AppendMerged(old, e.After)
					}
				}
				if e.After != nil {
					if _, had := to[key(e.After)]; had || !e.After.Complete() {
						t.Fatalf("%c gives %s, which is there already or is not whole", e.Op, text(e.After))
					}
					to[key(e.After)] = e.After
				}
			}
		}
		ids, words := rapid.SampledFrom([]string{"1", "2", "3"}), rapid.SampledFrom([]string{"", "x", "y"})
		for range rapid.IntRange(1, 25).Draw(t, "changes") {
			id := ids.Draw(t, "id")
			was, is := source[id], []string{words.Draw(t, "card"), ids.Draw(t, "new id"), rapid.SampledFrom([]string{"", "1", "2"}).Draw(t, "level"), words.Draw(t, "email")}
			switch delete(source, id); {
			case source[is[1]] == nil && was == nil:
				source[is[1]] = is
				apply(event.Event{Op: event.OpInsert, After: row(is...)}, target)
			case source[is[1]] == nil:
				source[is[1]] = is
				sent := slices.Clone(is)
				for _, large := range []int{0, 3} {
					if is[large] == was[large] {
						sent[large] = "-"
					}
				}
				apply(event.Event{Op: event.OpUpdate, Before: row(was...), After: row(sent...)}, target)
			case was != nil:
				apply(event.Event{Op: event.OpDelete, Before: row(was...)}, target)
			}
		}
		copied := map[string]event.Row{}
		for _, values := range source {
			apply(event.Event{Op: event.OpRead, After: row(values...)}, copied)
		}
		if !maps.EqualFunc(target, copied, slices.Equal) {
			t.Fatalf("the stream gave %q, and a copy %q", target, copied)
		}
	})
}

func TestChangesWithoutOldRowsStillConverge(t *testing.T) {
	lens := viewOf(t, ruleOf("users", Options{Where: "level > 1", Exclude: []string{"card"}})).Lens()
	for want, e := range map[string]event.Event{
		"u  1,2,e":       {Op: event.OpUpdate, After: row("-", "1", "2", "e")},
		"d 1,-,- ":       {Op: event.OpUpdate, After: row("c", "1", "0", "e")},
		"d 2,-,- ":       {Op: event.OpDelete, Before: row("-", "2", "-", "-")},
		"d 3,-,- ":       {Op: event.OpUpdate, Before: row("-", "3", "-", "-"), After: row("c", "4", "0", "e")},
		"too little":     {Op: event.OpUpdate, After: row("c", "1", "2", "-")},
		"logged too":     {Op: event.OpUpdate, After: row("c", "1", "-", "e")},
		"d 5,2,e  false": {Op: event.OpUpdate, Cascades: true, Before: row("c", "5", "2", "e"), After: row("c", "5", "1", "e")},
	} {
		e.Table = users()
		shown, err := lens.Apply(nil, []event.Event{e})
		got := fmt.Sprint(err)
		if len(shown) == 1 {
			got = fmt.Sprintf("%c %s %s %v", shown[0].Op, text(shown[0].Before), text(shown[0].After), shown[0].Cascades)
		}
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAHashIsKeyedAndStable(t *testing.T) {
	masked := func(secret string) string {
		v, err := New(Rules{ruleOf("users", Options{Mask: map[string]Mask{"card": Redact, "level": Hash, "email": Hash}})}, []byte(secret))
		if err != nil {
			return err.Error()
		}
		shown, _ := v.Lens().Apply(nil, []event.Event{{Op: event.OpInsert, Table: users(), After: row("4111", "1", "", "a@example.com")}})
		return text(shown[0].After)
	}
	// The first half of: printf '\002a@example.com' | openssl dgst -sha256 -hmac one
	if got, want := masked("one"), "***,1,,3c0420f108dcf669e7548b84668fafa1"; got != want || masked("two") == got || !strings.Contains(masked(""), "secret") {
		t.Errorf("got %s, %s and %s, want %s first", got, masked("two"), masked(""), want)
	}
}

func TestOptionsThatCannotWorkAreRefused(t *testing.T) {
	for cause, rules := range map[string]Rules{
		"where: unexpected":          {ruleOf("a", Options{Where: "x = 1"})},
		"columns and exclude":        {ruleOf("a", Options{Columns: []string{"x"}, Exclude: []string{"y"}})},
		"write hash or redact":       {ruleOf("a", Options{Mask: map[string]Mask{"x": "md5"}})},
		`mask: column "x" is left`:   {ruleOf("a", Options{Exclude: []string{"x"}, Mask: map[string]Mask{"x": Hash}})},
		`both be called "z"`:         {ruleOf("a", Options{RenameColumns: map[string]string{"x": "z", "y": "z"}})},
		"star":                       {ruleOf("a*", Options{Rename: "b"})},
		"sqlsync's own":              {ruleOf("a", Options{Rename: "sqlsync_a"})},
		"both be called c":           {ruleOf("a", Options{Rename: "c"}), ruleOf("b", Options{Rename: "public.c"})},
		"both be called b":           {ruleOf("a", Options{Rename: "b"}), ruleOf("b", Options{})},
		"options from both a* and a": {ruleOf("a*", Options{Exclude: []string{"x"}}), ruleOf("a", Options{Where: "y"})},
	} {
		refused(t, rules.Check(), cause)
	}
	for cause, options := range map[string]Options{
		`where: there is no column "grade"`:  {Where: "grade > 1"},
		`exclude: there is no column "pin"`:  {Exclude: []string{"pin"}},
		`mask: there is no column "mail"`:    {Mask: map[string]Mask{"mail": Hash}},
		`columns: there is no column "name"`: {Columns: []string{"id", "name"}},
		`"id" is part of the key`:            {Columns: []string{"email"}},
		`mask: {id: hash}`:                   {Mask: map[string]Mask{"id": Redact}},
		`both be called "email"`:             {RenameColumns: map[string]string{"card": "email"}},
	} {
		_, err := viewOf(t, ruleOf("users", options)).Table(users())
		refused(t, err, cause)
	}
	v, other := viewOf(t, ruleOf("*", Options{}), ruleOf("users", Options{Rename: "people"})), users()
	other.Name = "people"
	shown, err := v.Lens().Apply(nil, []event.Event{{Table: users()}, {Table: other}})
	if refused(t, err, "both be called people"); len(shown) != 1 {
		t.Errorf("%d events came before the error", len(shown))
	}
}

// oneRow is a source that has a row with the id 7.
type oneRow struct {
	listener.Source
	level string
}

func (s oneRow) FetchRow(_ context.Context, table *event.Table, key event.Row) (event.Row, error) {
	if table.Name != "users" || string(key.At(table.Key[0]).Data) != "7" {
		return nil, fmt.Errorf("asked for %s of %s", text(key), table)
	}
	return row("4111", "7", s.level, "today"), nil
}

func TestAFetchedRowIsShownAsEventsAre(t *testing.T) {
	v := viewOf(t, ruleOf("users", Options{Where: "level > 1", Exclude: []string{"card"}, Mask: map[string]Mask{"id": Hash}, Rename: "people"}))
	events := []event.Event{{Op: event.OpInsert, Table: users(), After: row("4111", "7", "2", "then")}}
	shown, _ := v.Lens().Apply(nil, events)
	e, ctx := shown[0], v.Handling(t.Context(), events)
	if got, err := v.Source(oneRow{level: "2"}).FetchRow(ctx, e.Table, e.After); err != nil || text(got) != string(e.After.At(0).Data)+",2,today" {
		t.Errorf("got %s, %v", text(got), err)
	}
	if got, err := v.Source(oneRow{level: "1"}).FetchRow(ctx, e.Table, e.After); got != nil || err != nil {
		t.Errorf("a row outside the filter: got %s, %v", text(got), err)
	}
	if _, err := v.Source(oneRow{}).FetchRow(t.Context(), e.Table, e.After); !errors.Is(err, listener.ErrNoFetch) {
		t.Errorf("a masked key outside its batch: got %v", err)
	}
}

func TestAStampTellsWhetherACopyIsCurrent(t *testing.T) {
	table := users()
	table.ForeignKeys = []event.ForeignKey{{Parent: event.TableName{Name: "teams"}}}
	table.Columns = append(table.Columns, event.Column{Name: "words", Generated: "1", Unsent: true})
	options := Options{Exclude: []string{"words", "card"}, Mask: map[string]Mask{"email": Hash}, Rename: "people"}
	stamp := viewOf(t, ruleOf("users", options)).Stamp(table, true)
	reordered, filtered := options, options
	reordered.Exclude, filtered.Where = []string{"card", "words"}, "id > 1"
	rekeyed, _ := New(Rules{ruleOf("users", options)}, []byte("another"))
	restarted := viewOf(t, ruleOf("users", reordered), ruleOf("others", Options{Where: "x"}))
	for v, want := range map[*View]bool{
		restarted: true, nil: false, rekeyed: false, viewOf(t, ruleOf("users", filtered)): false,
		viewOf(t, ruleOf("users", options), ruleOf("teams", Options{Where: "x"})): false,
	} {
		if source, current := v.Recall(event.TableName{Name: "people"}, stamp); source != table.TableName || current != want {
			t.Errorf("got %s, %v, want %v", source, current, want)
		}
	}
	if _, err := restarted.Table(table.Streamed()); err != nil {
		t.Errorf("a generated column that the stream lacks was taken for one that vanished: %v", err)
	}
}
