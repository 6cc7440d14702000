package mysql

import (
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
)

// baseTypes holds what a type's name alone says. The size of a TEXT is in bytes, which is the
// most characters that it can hold.
var baseTypes = map[string]event.Type{
	"tinyint":    {Kind: event.KindInt, Size: 8},
	"smallint":   {Kind: event.KindInt, Size: 16},
	"mediumint":  {Kind: event.KindInt, Size: 24},
	"int":        {Kind: event.KindInt, Size: 32},
	"bigint":     {Kind: event.KindInt, Size: 64},
	"year":       {Kind: event.KindInt, Size: 16},
	"decimal":    {Kind: event.KindDecimal},
	"float":      {Kind: event.KindFloat, Size: 32},
	"double":     {Kind: event.KindFloat, Size: 64},
	"bit":        {Kind: event.KindBits},
	"char":       {Kind: event.KindText, Fixed: true},
	"varchar":    {Kind: event.KindText},
	"tinytext":   {Kind: event.KindText, Size: 1<<8 - 1},
	"text":       {Kind: event.KindText, Size: 1<<16 - 1},
	"mediumtext": {Kind: event.KindText, Size: 1<<24 - 1},
	"longtext":   {Kind: event.KindText, Size: 1<<32 - 1},
	"binary":     {Kind: event.KindBytes, Fixed: true},
	"varbinary":  {Kind: event.KindBytes},
	"tinyblob":   {Kind: event.KindBytes, Size: 1<<8 - 1},
	"blob":       {Kind: event.KindBytes, Size: 1<<16 - 1},
	"mediumblob": {Kind: event.KindBytes, Size: 1<<24 - 1},
	"longblob":   {Kind: event.KindBytes, Size: 1<<32 - 1},
	"date":       {Kind: event.KindDate},
	"time":       {Kind: event.KindTime},
	"datetime":   {Kind: event.KindTimestamp},
	"timestamp":  {Kind: event.KindInstant},
	"json":       {Kind: event.KindJSON},
	"uuid":       {Kind: event.KindUUID},
	"enum":       {Kind: event.KindEnum},
	"set":        {Kind: event.KindSet},

	"vector":             {Kind: event.KindBytes},
	"geometry":           {Kind: event.KindBytes},
	"point":              {Kind: event.KindBytes},
	"linestring":         {Kind: event.KindBytes},
	"polygon":            {Kind: event.KindBytes},
	"multipoint":         {Kind: event.KindBytes},
	"multilinestring":    {Kind: event.KindBytes},
	"multipolygon":       {Kind: event.KindBytes},
	"geomcollection":     {Kind: event.KindBytes},
	"geometrycollection": {Kind: event.KindBytes},
}

// ParseType returns the neutral type for a column type as the server prints it, such as
// "decimal(10,2) unsigned". It leaves Charset empty.
func ParseType(native string) event.Type {
	w := append(wordsOf(native), "")
	name, list, _ := strings.Cut(w[0], "(")
	t, known := baseTypes[name]
	if !known {
		t.Kind = event.KindOther
	}
	t.Native, t.Unsigned = native, w.has("unsigned")
	arguments := split(strings.TrimSuffix(list, ")"), ",")
	var numbers [2]int
	for i, argument := range arguments[:min(len(arguments), len(numbers))] {
		numbers[i], _ = strconv.Atoi(argument) // labels are not numbers
	}
	switch name {
	case "decimal", "bit", "char", "varchar", "binary", "varbinary":
		t.Size, t.Scale = int64(numbers[0]), numbers[1]
	case "time", "datetime", "timestamp":
		t.Scale = numbers[0]
	case "enum", "set":
		for _, argument := range arguments {
			t.Labels = append(t.Labels, parseLabel(argument))
		}
	}
	return t
}

func parseLabel(literal string) string {
	if digits, isHex := strings.CutPrefix(literal, "x"); isHex {
		label, _ := hex.DecodeString(inside(digits)) // the server wrote the digits
		return string(label)
	}
	return unquoteText(literal)
}

// isExact reports whether texts are equal in a collation only if they are the same.
func isExact(collation string) bool {
	return collation == "binary" || strings.HasSuffix(collation, "_nopad_bin") || strings.HasSuffix(collation, "_0900_bin")
}
