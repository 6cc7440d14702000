package event

// Engine names a kind of database server.
type Engine string

// The engines that sqlsync reads and writes.
const (
	Postgres Engine = "postgres"
	MySQL    Engine = "mysql"
	MariaDB  Engine = "mariadb"
	SQLite   Engine = "sqlite"
)

// Kind is a type in the neutral model through which all engines map. It fixes the form of a
// Plain value, which is the same from a copy and from the stream. Text is UTF-8.
type Kind string

const (
	// KindBool is "t" or "f".
	KindBool Kind = "bool"
	// KindInt is decimal digits, perhaps after a minus. Size is in bits.
	KindInt Kind = "int"
	// KindDecimal is digits with an optional point, "NaN", "Infinity" or "-Infinity". Size is
	// the precision; where it is zero, Scale means nothing.
	KindDecimal Kind = "decimal"
	// KindFloat is the shortest text that reads back exactly at Size bits, perhaps with an
	// exponent, or "NaN", "Infinity" or "-Infinity".
	KindFloat Kind = "float"
	// KindText is a string. Size is in characters.
	KindText Kind = "text"
	// KindBytes is the bytes themselves. Size is in bytes.
	KindBytes Kind = "bytes"
	// KindBits is a string of "0" and "1". Size is in bits.
	KindBits Kind = "bits"
	// KindDate is "2006-01-02". PostgreSQL adds longer years, a final " BC", "infinity" and
	// "-infinity"; MySQL adds parts that are zero. Timestamps share these.
	KindDate Kind = "date"
	// KindTime is "15:04:05.999999", with no trailing zeros. MySQL's may be negative or exceed a
	// day. Here and in timestamps, Scale is the number of fractional digits that fit.
	KindTime Kind = "time"
	// KindTimestamp is "2006-01-02 15:04:05.999999", with no trailing zeros and no zone.
	KindTimestamp Kind = "timestamp"
	// KindInstant is a KindTimestamp in UTC, followed by "+00".
	KindInstant Kind = "instant"
	// KindUUID is lower-case hex with hyphens.
	KindUUID Kind = "uuid"
	// KindJSON is a document as the source prints it.
	KindJSON Kind = "json"
	// KindEnum is one of Labels, or empty for MySQL's invalid value.
	KindEnum Kind = "enum"
	// KindSet is some of Labels, joined by commas.
	KindSet Kind = "set"
	// KindArray is a PostgreSQL array literal.
	KindArray Kind = "array"
	// KindOther is the engine's own text for a type that others lack, such as a range.
	KindOther Kind = "other"
	// KindAny is a SQLite column that declares no type.
	KindAny Kind = "any"
)

// Type is a column's type. A domain has the Kind and limits of its base type.
type Type struct {
	Kind Kind `json:"kind"`
	// Native is the engine's own declaration, such as "character varying(20)". It is empty in
	// the stream of a source whose log does not tell.
	Native string `json:"native,omitempty"`
	// Base is PostgreSQL's name for the type under any domains, without limits: "bpchar".
	Base string `json:"base,omitempty"`
	// Size is the limit that Kind describes. Zero is no limit.
	Size     int64    `json:"size,omitempty"`
	Scale    int      `json:"scale,omitempty"`
	Unsigned bool     `json:"unsigned,omitempty"`
	Fixed    bool     `json:"fixed,omitempty"` // shorter values are padded to Size, as in char(n)
	Labels   []string `json:"labels,omitempty"`
	Charset  string   `json:"charset,omitempty"` // MySQL's, in which the text is stored
}
