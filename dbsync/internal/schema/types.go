package schema

import (
	"fmt"

	"github.com/sqlsync-io/sqlsync/event"
)

// The greatest sizes that the targets' types take.
const (
	postgresVarchar             = 10 << 20
	mysqlChar, mysqlVarchar     = 255, 16383
	mysqlPrecision, mysqlScale  = 65, 30
	sqliteDigits                = 15 // that a REAL always keeps
	mysqlTextBytes, enumLetters = 1<<16 - 1, 63
)

// neutral returns a type without the limit that MySQL's large texts have only for want of a larger one.
// Where a connector names just a Kind, it takes the widest type of that Kind.
func neutral(engine event.Engine, t event.Type) event.Type {
	switch {
	case t.Kind == event.KindText && t.Size >= mysqlTextBytes && isMySQL(engine):
		t.Size = 0
	case t.Native != "":
	case t.Kind == event.KindInt && t.Size == 0:
		t.Size = 64
	case t.Kind == event.KindBits && t.Size == 0, t.Kind == event.KindEnum && engine == "":
		t.Kind = event.KindText
	case (t.Kind == event.KindTime || t.Kind == event.KindTimestamp || t.Kind == event.KindInstant) && t.Scale == 0:
		t.Scale = 6
	}
	return t
}

// signedBits returns the size of a signed integer that holds every value of an integer type.
func signedBits(t event.Type) int64 {
	if t.Unsigned {
		return t.Size + 1
	}
	return t.Size
}

// postgresType returns PostgreSQL's type for a neutral type of another engine.
func postgresType(from event.Engine, t event.Type) event.Type {
	to := event.Type{Kind: t.Kind}
	switch bits := signedBits(t); {
	case t.Kind == event.KindInt && bits <= 16:
		to.Native, to.Size = "smallint", 16
	case t.Kind == event.KindInt && bits <= 32:
		to.Native, to.Size = "integer", 32
	case t.Kind == event.KindInt && bits <= 64:
		to.Native, to.Size = "bigint", 64
	case t.Kind == event.KindInt:
		to = event.Type{Kind: event.KindDecimal, Native: "numeric(20,0)", Size: 20}
	case t.Kind == event.KindDecimal && t.Size > 0:
		to.Native, to.Size, to.Scale = fmt.Sprintf("numeric(%d,%d)", t.Size, t.Scale), t.Size, t.Scale
	case t.Kind == event.KindFloat && t.Size == 32:
		to.Native, to.Size = "real", 32
	case t.Kind == event.KindText && t.Size > 0 && t.Size <= postgresVarchar:
		to.Native, to.Size = fmt.Sprintf("varchar(%d)", t.Size), t.Size
	case t.Kind == event.KindBits:
		to.Native, to.Size, to.Fixed = fmt.Sprintf("bit(%d)", t.Size), t.Size, true
	case t.Kind == event.KindTime && isMySQL(from):
		to.Native, to.Kind = "interval", event.KindOther
	case t.Kind == event.KindTime, t.Kind == event.KindTimestamp:
		to.Native, to.Scale = fmt.Sprintf("%s(%d)", t.Kind, t.Scale), t.Scale
	case t.Kind == event.KindInstant:
		to.Native, to.Scale = fmt.Sprintf("timestamptz(%d)", t.Scale), t.Scale
	case t.Kind == event.KindJSON && from == event.MySQL:
		to.Native, to.Base = "jsonb", "jsonb"
	case postgresNames[t.Kind] != "":
		to.Native = postgresNames[t.Kind]
	default:
		to.Native, to.Kind = "text", event.KindText
	}
	return to
}

var postgresNames = map[event.Kind]string{
	event.KindBool: "boolean", event.KindDecimal: "numeric", event.KindFloat: "double precision", event.KindBytes: "bytea",
	event.KindDate: "date", event.KindUUID: "uuid", event.KindJSON: "json",
}

// mysqlType returns the declaration, on MySQL or MariaDB, for a neutral type of another engine.
func mysqlType(engine event.Engine, t event.Type) string {
	switch {
	case t.Kind == event.KindInt && signedBits(t) <= 16:
		return "smallint"
	case t.Kind == event.KindInt && signedBits(t) <= 32:
		return "int"
	case t.Kind == event.KindInt && signedBits(t) > 64:
		return "bigint unsigned"
	case t.Kind == event.KindDecimal && t.Size > 0:
		scale := int64(min(max(t.Scale, 0), mysqlScale))
		return fmt.Sprintf("decimal(%d,%d)", max(min(max(t.Size-int64(t.Scale), 0)+scale, mysqlPrecision), 1), scale)
	case t.Kind == event.KindText && t.Fixed && t.Size <= mysqlChar:
		return fmt.Sprintf("char(%d)", t.Size)
	case t.Kind == event.KindBits && t.Fixed && t.Size <= 64:
		return fmt.Sprintf("bit(%d)", t.Size)
	case (t.Kind == event.KindText || t.Kind == event.KindBits) && t.Size > 0 && t.Size <= mysqlVarchar:
		return fmt.Sprintf("varchar(%d)", t.Size)
	case t.Kind == event.KindEnum:
		return fmt.Sprintf("varchar(%d)", enumLetters) // the source may add labels
	case t.Kind == event.KindTime:
		return fmt.Sprintf("time(%d)", t.Scale)
	case t.Kind == event.KindTimestamp, t.Kind == event.KindInstant:
		return fmt.Sprintf("datetime(%d)", t.Scale) // TIMESTAMP ends in 2038
	case t.Kind == event.KindJSON && engine == event.MariaDB:
		return "json" // which is text there, whereas MySQL's rounds numbers
	case mysqlNames[t.Kind] != "":
		return mysqlNames[t.Kind]
	}
	return "longtext"
}

var mysqlNames = map[event.Kind]string{
	event.KindBool: "tinyint(1)", event.KindInt: "bigint", event.KindDecimal: "decimal(65,30)", event.KindFloat: "double",
	event.KindBytes: "longblob", event.KindDate: "date", event.KindUUID: "char(36)",
}

// sqliteType returns SQLite's declaration for a neutral type of another engine.
func sqliteType(t event.Type) string {
	switch {
	case t.Kind == event.KindInt && signedBits(t) > 64:
		return "" // any numeric type would round the values that only text can hold
	case t.Kind == event.KindDecimal && t.Size > 0 && t.Size <= sqliteDigits:
		return fmt.Sprintf("NUMERIC(%d,%d)", t.Size, t.Scale)
	case sqliteNames[t.Kind] != "":
		return sqliteNames[t.Kind]
	}
	return "TEXT"
}

var sqliteNames = map[event.Kind]string{
	event.KindBool: "BOOLEAN", event.KindInt: "INTEGER", event.KindFloat: "REAL", event.KindBytes: "BLOB",
	event.KindDate: "DATE", event.KindTime: "TIME", event.KindTimestamp: "DATETIME", event.KindInstant: "TIMESTAMPTZ",
}
