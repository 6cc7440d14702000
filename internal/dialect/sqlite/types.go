package sqlite

import (
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
)

// TypeOf maps a declared type to the neutral model. SQLite enforces no length or precision.
func TypeOf(declared string) event.Type {
	t := event.Type{Kind: kindOf(declared), Native: declared}
	switch t.Kind {
	case event.KindInt, event.KindFloat:
		t.Size = 64
	case event.KindTime, event.KindTimestamp, event.KindInstant:
		t.Scale = 6
	}
	return t
}

func kindOf(declared string) event.Kind {
	upper := strings.Join(strings.Fields(strings.ToUpper(declared)), " ")
	first, _, _ := strings.Cut(strings.ReplaceAll(upper, "(", " "), " ")
	switch first {
	case "", "ANY":
		return event.KindAny
	case "BOOL", "BOOLEAN":
		return event.KindBool
	case "DATE":
		return event.KindDate
	case "TIME":
		return event.KindTime
	case "DATETIME", "TIMESTAMP", "TIMESTAMPTZ":
		if first == "TIMESTAMPTZ" || strings.Contains(upper, "WITH TIME ZONE") {
			return event.KindInstant
		}
		return event.KindTimestamp
	case "DECIMAL", "NUMERIC", "DEC", "NUMBER", "NUM":
		return event.KindDecimal
	case "JSON", "JSONB":
		return event.KindJSON
	case "UUID":
		return event.KindUUID
	}
	switch Affinity(declared, false) {
	case "INTEGER":
		return event.KindInt
	case "TEXT":
		return event.KindText
	case "BLOB":
		return event.KindBytes
	case "REAL":
		return event.KindFloat
	}
	return event.KindAny // an unknown name, such as STRING, promises no number
}

// Affinity returns the storage class to which a column with the declared type converts values:
// INTEGER, TEXT, REAL, NUMERIC, or BLOB for none.
func Affinity(declared string, strict bool) string {
	upper := strings.ToUpper(declared)
	has := func(part string) bool { return strings.Contains(upper, part) }
	switch {
	case has("INT"):
		return "INTEGER"
	case has("CHAR"), has("CLOB"), has("TEXT"):
		return "TEXT"
	case has("BLOB"), upper == "", strict && upper == "ANY":
		return "BLOB"
	case has("REAL"), has("FLOA"), has("DOUB"): //nolint:misspell // SQLite's own rule
		return "REAL"
	}
	return "NUMERIC"
}
