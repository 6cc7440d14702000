package convert

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
)

// side is a column in its engine.
type side struct {
	event.Column
	engine event.Engine
	strict bool // it is in a STRICT table of SQLite
}

func sideOf(t *event.Table, c event.Column) side { return side{c, t.Engine, isStrict(t)} }

func (s *side) isMySQL() bool { return s.engine == event.MySQL || s.engine == event.MariaDB }

// typeName names the type in messages.
func (s *side) typeName() string { return cmp.Or(s.Type.Native, string(s.Type.Kind)) }

// pair is a source column, the target column that it feeds, and what is known ahead of any value.
type pair struct {
	from, to side
	key      bool
	rules    Rules

	untouched   bool // every value fits as it is
	refusesNull bool // the target would put a number in the place of NULL
	unmappable  bool // the source's character set has codes that Unicode lacks
	affinity    affinity
	limits
}

// sources lists, for the Kind of a target, the Kinds whose values may fit it. Text takes all.
var sources = map[event.Kind][]event.Kind{
	event.KindBool:      numberSources,
	event.KindInt:       numberSources,
	event.KindDecimal:   numberSources,
	event.KindFloat:     numberSources,
	event.KindBytes:     {event.KindBytes, event.KindText, event.KindUUID, event.KindJSON},
	event.KindBits:      {event.KindBits, event.KindBool, event.KindInt, event.KindText},
	event.KindDate:      momentSources,
	event.KindTimestamp: momentSources,
	event.KindInstant:   momentSources,
	event.KindTime:      {event.KindTime, event.KindText},
	event.KindUUID:      {event.KindUUID, event.KindText, event.KindBytes},
	event.KindJSON:      {event.KindJSON, event.KindText, event.KindInt, event.KindDecimal, event.KindFloat},
	event.KindEnum:      labelSources,
	event.KindSet:       labelSources,
}

var (
	numberSources = []event.Kind{event.KindBool, event.KindInt, event.KindDecimal, event.KindFloat, event.KindBits, event.KindText}
	momentSources = []event.Kind{event.KindDate, event.KindTimestamp, event.KindInstant, event.KindText}
	labelSources  = []event.Kind{event.KindEnum, event.KindSet, event.KindText}
)

// plan works out how values cross, or reports that none can.
func (p *pair) plan() error {
	p.refusesNull = p.to.Counter && p.to.engine != event.Postgres && !p.from.NotNull && !p.from.Counter && !p.key
	p.limits = limitsOf(&p.to)
	p.unmappable = p.from.isMySQL() && mysql.MayBeUnmapped(&p.from.Type)
	if p.to.engine == event.SQLite {
		p.affinity = p.to.affinity()
		p.untouched = p.from.engine == event.SQLite && p.keepsClasses()
		return nil
	}
	p.untouched = p.sameType() && !p.unmappable || p.widerInteger() || p.sameOpaqueType()
	if p.untouched || p.kind == event.KindText || slices.Contains(sources[p.kind], p.from.Type.Kind) {
		return nil
	}
	// Only its values tell what a column of SQLite holds, unless it makes numbers of them.
	if p.from.engine == event.SQLite && sources[p.kind] != nil && p.from.Type.Kind != event.KindInt && p.from.Type.Kind != event.KindFloat {
		return nil
	}
	return fmt.Errorf("the source's type %s cannot be stored exactly in the target's %s; give the target column a matching type or a text type, or exclude it",
		p.from.typeName(), p.to.typeName())
}

// retyped returns the pair for rows in which the source's column has the given type.
func (p *pair) retyped(t event.Type) (*pair, error) {
	if sameLimits(t, p.from.Type) {
		return p, nil
	}
	other := *p
	other.from.Type = t
	return &other, other.plan()
}

func sameLimits(a, b event.Type) bool {
	return a.Kind == b.Kind && a.Size == b.Size && a.Scale == b.Scale && a.Unsigned == b.Unsigned && a.Fixed == b.Fixed
}

func (p *pair) sameType() bool {
	from, to := p.from.Type, p.to.Type
	return p.from.engine == p.to.engine && sameLimits(from, to) && from.Native == to.Native && from.Base == to.Base && from.Charset == to.Charset
}

func (p *pair) widerInteger() bool {
	from, to := p.from.Type, p.to.Type
	if from.Kind != event.KindInt || to.Kind != event.KindInt || p.from.engine == event.SQLite || p.year || isYear(&p.from) || from.Size == 0 {
		return false
	}
	return from.Unsigned == to.Unsigned && from.Size <= to.Size || from.Unsigned && from.Size < to.Size
}

// widerArrays lists, by the Base of an array, the arrays that keep its elements as they are.
var widerArrays = map[string][]string{
	"smallint[]":          {"integer[]", "bigint[]", "numeric[]"},
	"integer[]":           {"bigint[]", "numeric[]"},
	"bigint[]":            {"numeric[]"},
	"character varying[]": {"text[]"},
	"text[]":              {"character varying[]"},
}

// sameOpaqueType reports whether values that only their engine can read are safe in the target.
// They cannot be checked, so its type must have no limit of its own.
func (p *pair) sameOpaqueType() bool {
	from, to := p.from.Type, p.to.Type
	if from.Kind != to.Kind || to.Kind != event.KindArray && to.Kind != event.KindOther {
		return false
	}
	if p.from.engine != event.Postgres || p.to.engine != event.Postgres {
		return p.from.isMySQL() && p.to.isMySQL() && from.Native == to.Native
	}
	return to.Native == to.Base && (from.Base == to.Base || slices.Contains(widerArrays[from.Base], to.Base))
}

// convert appends a value that has data, in the target's form.
func (p *pair) convert(dst []byte, v event.Value) ([]byte, event.Class, *flaw) {
	if p.unmappable && len(v.Data) > 0 && v.Data[0] == mysql.Unmapped {
		return nil, event.Null, noUnicode
	}
	form := p.form(v.Class)
	if p.to.engine == event.SQLite {
		return p.appendStored(dst, form, v.Data)
	}
	out, f := p.appendPlain(dst, form, v.Data)
	return out, event.Plain, f
}

// form returns the Kind in whose form a value is.
func (p *pair) form(class event.Class) event.Kind {
	switch class {
	case event.Integer:
		return event.KindInt
	case event.Real:
		return event.KindFloat
	case event.Text:
		return event.KindText
	case event.Blob:
		return event.KindBytes
	}
	return p.from.Type.Kind
}

func (p *pair) appendPlain(dst []byte, form event.Kind, data []byte) ([]byte, *flaw) {
	if p.from.engine == event.SQLite && p.kind != event.KindText && !slices.Contains(p.takes, form) {
		return nil, wrongType
	}
	switch p.kind {
	case event.KindBool:
		return p.appendBool(dst, form, data)
	case event.KindInt, event.KindDecimal, event.KindFloat:
		return p.appendNumber(dst, form, data)
	case event.KindBytes:
		return p.appendBytes(dst, form, data)
	case event.KindBits:
		return p.appendBits(dst, form, data)
	case event.KindDate, event.KindTimestamp, event.KindInstant:
		return p.appendMoment(dst, form, data)
	case event.KindTime:
		return p.appendTime(dst, data)
	case event.KindUUID:
		return appendUUID(dst, form, data)
	case event.KindJSON:
		return p.appendJSON(dst, data, hold)
	case event.KindEnum:
		return p.appendLabel(dst, form, data)
	case event.KindSet:
		return p.appendSet(dst, form, data)
	}
	return p.appendText(dst, form, data, hold)
}
