package convert

import (
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
)

// mayMerge reports whether values that are distinct on the source can be equal on the target.
func (p *pair) mayMerge() bool { return p.looserComparison() || !p.injective() }

func (p *pair) looserComparison() bool {
	from, to := p.from.Type, p.to.Type
	if from.Kind == event.KindText && to.Base == "bpchar" && to.Size == 0 && from.Base != "bpchar" {
		return true // it keeps trailing spaces, but does not compare them
	}
	// No collation confuses two numbers, dates or UUIDs, each of which has one spelling.
	oneSpelling := p.from.engine != event.SQLite && slices.Contains([]event.Kind{
		event.KindBool, event.KindInt, event.KindDate, event.KindTime, event.KindTimestamp, event.KindInstant, event.KindUUID, event.KindBits,
	}, from.Kind)
	if !p.to.Loose || oneSpelling {
		return false
	}
	sameFamily := p.from.engine == p.to.engine || p.from.isMySQL() && p.to.isMySQL()
	return !sameFamily || !p.from.Loose || p.from.Collation != p.to.Collation || isCitext(from) != isCitext(to)
}

func isCitext(t event.Type) bool { return strings.HasSuffix(t.Base, ".citext") }

// injective reports whether the conversion keeps distinct values distinct.
func (p *pair) injective() bool {
	from := p.from.Type.Kind
	switch {
	case p.untouched:
		return true
	case p.from.engine == event.SQLite:
		// Where one column holds 1 and '1', or a timestamp in two spellings, they become one value.
		switch p.from.affinity() {
		case textAffinity:
			return p.to.engine == event.SQLite || p.keepsSpelling()
		case noAffinity:
			return false
		}
		return p.to.engine == event.SQLite || p.kind == event.KindInt || p.kind == event.KindDecimal || p.kind == event.KindFloat
	case p.to.engine == event.SQLite:
		return from != event.KindBits || p.from.Type.Fixed
	case from == event.KindText || from == event.KindJSON:
		return p.keepsSpelling()
	case from == event.KindBits:
		return p.from.Type.Fixed || p.kind == event.KindBits || p.kind == event.KindText
	}
	return true
}

// keepsSpelling reports whether the target stores a text as it is spelled, or not at all.
func (p *pair) keepsSpelling() bool {
	return p.kind == event.KindText || p.kind == event.KindBytes || p.kind == event.KindEnum || p.kind == event.KindInt
}

// loose reports whether values that differ as bytes can be equal on the target.
func (p *pair) loose() bool {
	to := p.to.Type
	switch {
	case p.to.Loose:
		return true
	case p.from.Type.Kind == event.KindFloat && p.from.engine != event.SQLite:
		return true // 0 and -0
	case p.from.Type.Kind == event.KindDecimal && p.from.Type.Size == 0 && p.from.engine != event.SQLite:
		return true // 1.0 and 1.00
	case p.to.engine == event.SQLite:
		return p.affinity == noAffinity && p.from.engine == event.SQLite // 1 and 1.0
	}
	return to.Kind == event.KindJSON || to.Kind == event.KindArray || to.Kind == event.KindOther || to.Base == "bpchar" && to.Size == 0
}
