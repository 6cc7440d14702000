package event

import "testing"

func TestPatternsSelectTables(t *testing.T) {
	for _, c := range []struct {
		pattern, schema, name string
		matches, names        bool
	}{
		{"orders", "", "orders", true, true},
		{"orders", "public", "orders", true, true},
		{"orders", "sales", "orders", false, false},
		{"orders", "", "Orders", false, false},
		{"orders", "", "orders2", false, false},
		{"sales.orders", "sales", "orders", true, true},
		{"*", "public", "a\nb", true, false},
		{"*", "sales", "orders", false, false},
		{"*.*", "sales", "orders", true, false},
		{"*.*", "", "orders", true, false},
		{"*", "", OwnPrefix + "changes", false, false},
		{"log_*", "", "log_2026", true, false},
		{"a+b", "", "aab", false, false},
		{`"a.b"`, "", "a.b", true, true},
		{`"a*"`, "", "ab", false, false},
		{`"s.1"."say ""hi"""`, "s.1", `say "hi"`, true, true},
	} {
		p, err := ParsePattern(c.pattern)
		if err != nil {
			t.Fatal(err)
		}
		table, selection := TableName{c.schema, c.name}, Selection{p}
		if selection.Matches(table) != c.matches || selection.Names(table) != c.names {
			t.Errorf("%s on %q: matches %v, names %v", p, table, selection.Matches(table), selection.Names(table))
		}
		if literal, exact := p.Literal(); c.names && (!exact || literal.Name != c.name) {
			t.Errorf("%s has the literal %q, exact %v", p, literal, exact)
		}
	}
}

func TestMalformedPatternsAreRefused(t *testing.T) {
	for _, text := range []string{"", ".", "a.", ".a", "a.b.c", `"a`, `""`, "a\xff", "\xffa\xff", "\"a\xff"} {
		if _, err := ParsePattern(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
