package convert

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/sqlsync-io/sqlsync/event"
)

// Review is what can be told about one column ahead of any row.
type Review struct {
	Column string
	// Missing is set if the target lacks the column.
	Missing bool
	// Refusal is why no row could be written.
	Refusal error
	Risks   []Risk
}

// Risk is a kind of value that the source's column can hold, and the target's cannot.
type Risk struct {
	// Value completes "a value that".
	Value, Remedy string
	// Ruled is set if a rule can replace such values.
	Ruled bool
}

// NullRisk is that of a target column which refuses NULL.
var NullRisk = Risk{Value: "is NULL", Remedy: "allow NULL in the target column"}

// ReviewColumns is NewMapping that goes on past a bad column, and that tries the extremes of each
// column's type. It returns the columns that have anything to report.
func ReviewColumns(source, target *event.Table, rules Rules) (reviews []Review) {
	alone := func(t *event.Table, place int) *event.Table {
		one := *t
		if one.Columns, one.Key = nil, nil; place >= 0 {
			one.Columns = t.Columns[place : place+1]
		}
		if slices.Contains(t.Key, place) {
			one.Key = []int{0}
		}
		return &one
	}
	fed := make([]bool, len(target.Columns))
	for i, from := range source.Columns {
		place := findColumn(target, from.Name)
		if place >= 0 {
			fed[place] = true
		}
		m, err := NewMapping(alone(source, i), alone(target, place), rules, new(atomic.Uint64))
		r := Review{Column: from.Name, Missing: place < 0, Refusal: err}
		if err == nil && len(m.pairs) > 0 {
			r.Risks = m.pairs[0].risks()
		}
		if r.Refusal != nil || r.Risks != nil {
			reviews = append(reviews, r)
		}
	}
	for place, to := range target.Columns {
		if _, err := NewMapping(alone(source, -1), alone(target, place), rules, nil); err != nil && !fed[place] {
			reviews = append(reviews, Review{Column: to.Name, Refusal: err})
		}
	}
	return reviews
}

func (p *pair) risks() (risks []Risk) {
	if p.to.NotNull && !p.from.NotNull && !p.key && !p.from.Counter || p.refusesNull {
		risks = append(risks, NullRisk)
	}
	if p.untouched {
		return risks
	}
	// Whoever has set a rule, even to hold, knows of its values.
	chosen := map[*flaw]string{zeroDate: p.rules.ZeroDates, nulInText: p.rules.NUL, nonFinite: p.rules.NonFinite, infiniteDate: p.rules.NonFinite}
	for _, extreme := range p.extremes() {
		_, _, f := p.convert(nil, event.Value{Class: p.from.class(), Data: []byte(extreme)})
		// No rule applies to a key, and no sound key holds what the rules are for.
		if f == nil || f.rule != "" && (p.key || chosen[f] != "") {
			continue
		}
		risk := Risk{Value: fmt.Sprintf(f.reason, p.to.typeName()), Remedy: f.remedy}
		if f.rule != "" {
			risk = Risk{Value: f.reason[:strings.Index(f.reason, ",")], Remedy: "set params.types." + f.rule + `; "hold" ends this warning`, Ruled: true}
		}
		if !slices.Contains(risks, risk) {
			risks = append(risks, risk)
		}
	}
	return risks
}

// class is that of a column's values, if they keep to its type.
func (s *side) class() event.Class {
	if s.engine != event.SQLite {
		return event.Plain
	}
	classes := map[event.Kind]event.Class{event.KindInt: event.Integer, event.KindFloat: event.Real, event.KindBytes: event.Blob}
	if class, found := classes[s.Type.Kind]; found {
		return class
	}
	return event.Text
}

// longSample is the longest text that is tried. Any limit beyond it is not one in practice.
const longSample = 1 << 17

// extremes returns values at the limits of the source's type.
func (p *pair) extremes() []string {
	t, postgres, sqlite := p.from.Type, p.from.engine == event.Postgres, p.from.engine == event.SQLite
	fraction := strings.TrimSuffix("."+strings.Repeat("9", max(t.Scale, 0)), ".")
	var values []string
	add := func(when bool, more ...string) {
		if when {
			values = append(values, more...)
		}
	}
	switch t.Kind {
	case event.KindInt:
		if isYear(&p.from) {
			return []string{"2155"}
		}
		bits := uint(cmp.Or(t.Size, 64))
		if !t.Unsigned {
			bits--
		}
		limit := new(big.Int).Lsh(big.NewInt(1), bits)
		add(!t.Unsigned, "-"+limit.String())
		add(true, limit.Sub(limit, big.NewInt(1)).String())
	case event.KindDecimal:
		largest := cmp.Or(strings.Repeat("9", max(int(t.Size)-t.Scale, 0)), "0") + fraction
		add(t.Size > 0 && !sqlite && t.Scale >= 0, largest)
		add(t.Size == 0 && !sqlite, "0."+strings.Repeat("3", 40))
		add(postgres, "NaN")
	case event.KindFloat:
		add(t.Size == 32, "3.4028235e+38", "0.33333334")
		add(t.Size != 32, "1.7976931348623157e+308", "0.3333333333333333")
		add(postgres, "NaN")
	case event.KindText, event.KindBytes:
		length := longSample
		if t.Size > 0 && !sqlite {
			length = int(min(t.Size, longSample))
		}
		if p.to.Type.Size == 0 && p.maxBytes == 0 {
			length = 1 // nothing is too long
		}
		add(true, strings.Repeat("x", length))
		add(t.Kind == event.KindBytes, strings.Repeat("\xff", length))
		add(t.Kind == event.KindText && (t.Charset == "" || t.Charset == "utf8mb4"), "😀")
		add(t.Kind == event.KindText && p.from.isMySQL(), "\x00")
	case event.KindEnum, event.KindSet:
		return t.Labels
	case event.KindTime:
		add(!sqlite, "23:59:59"+fraction)
		add(p.from.isMySQL(), "838:00:00")
	case event.KindDate, event.KindTimestamp, event.KindInstant:
		clock := map[event.Kind]string{event.KindTimestamp: " 23:59:59" + fraction, event.KindInstant: " 23:59:59" + fraction + "+00"}[t.Kind]
		add(!sqlite, "2030-01-01"+clock)
		add(!sqlite && (t.Kind != event.KindInstant || !p.from.isMySQL()), "9999-12-30"+clock)
		add(p.from.isMySQL(), "0000-00-00"+strings.NewReplacer("23:59:59", "00:00:00").Replace(strings.Replace(clock, fraction, "", 1)))
		add(postgres, "infinity")
	}
	return values
}
