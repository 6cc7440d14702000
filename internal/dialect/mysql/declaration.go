package mysql

import (
	"fmt"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
)

// Declaration returns a column type for a type from the binary log, which does not hold the one
// that was declared. It is the inverse of ParseType.
func Declaration(t event.Type) string {
	var declared string
	switch t.Kind {
	case event.KindDecimal:
		declared = fmt.Sprintf("decimal(%d,%d)", t.Size, t.Scale)
	case event.KindBits:
		declared = fmt.Sprintf("bit(%d)", t.Size)
	case event.KindEnum, event.KindSet:
		literals := make([]string, len(t.Labels))
		for i, label := range t.Labels {
			literals[i] = definitionLiteral(label)
		}
		declared = string(t.Kind) + "(" + strings.Join(literals, ",") + ")"
	default:
		declared = baseName(t)
	}
	if t.Unsigned {
		declared += " unsigned"
	}
	return declared
}

func baseName(t event.Type) string {
	find := func(size int64) (found string) {
		for name, base := range baseTypes {
			// Of the names for bytes without a limit, two take a size and the rest are shapes.
			shape := base.Kind == event.KindBytes && base.Size == 0 && !strings.HasSuffix(name, "binary")
			if base.Kind == t.Kind && base.Size == size && base.Fixed == t.Fixed && name != "year" && !shape {
				found = name
			}
		}
		return found
	}
	switch name := find(t.Size); {
	case t.Kind == event.KindBytes && t.Size == 0 && !t.Fixed:
		return "geometry"
	case name == "", t.Size == 0 && (t.Kind == event.KindText || t.Kind == event.KindBytes):
		return fmt.Sprintf("%s(%d)", find(0), t.Size)
	case t.Scale > 0:
		return fmt.Sprintf("%s(%d)", name, t.Scale)
	default:
		return name
	}
}
