package mysql

import (
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sqlsync-io/sqlsync/event"
)

// definition is a table while it is being read. Its name is the full one.
type definition struct {
	event.Table
	database string // the URL's
	// serverKey is the primary key's columns, or those of the unique index that stands in for it.
	serverKey []string
	// triggers are the last of its Extras.
	triggers []string
}

var errAltered = errors.New("the table was altered while its definition was read; try again")

// parse adds what SHOW CREATE TABLE says to a definition that has its columns' names and types.
func (d *definition) parse(statement string) error {
	w := wordsOf(statement)
	body := w.list()
	if body < 0 {
		return errAltered
	}
	columns := 0
	for _, item := range split(inside(w[body]), ",") {
		switch item := wordsOf(item); {
		case item[0][0] == '`':
			if columns == len(d.Columns) || d.Columns[columns].Name != unquoteName(item[0]) {
				return errAltered
			}
			d.parseColumn(&d.Columns[columns], item[1:])
			columns++
		case item.has("FOREIGN", "KEY"):
			d.parseForeignKey(item)
		case item.has("CHECK", item.after("CHECK"), "/*!80016", "NOT", "ENFORCED"):
			d.Extras = append(d.Extras, "unenforced check "+unquoteName(item[1]))
		case item.has("CHECK"):
			d.Checks = append(d.Checks, event.Check{Name: unquoteName(item[1]), Expression: inside(item.after("CHECK"))})
		case item.has("KEY"):
			d.parseIndex(item)
		default:
			d.Extras = append(d.Extras, item.String())
		}
	}
	if columns != len(d.Columns) {
		return errAltered
	}
	if w[body:].has("PARTITION", "BY") {
		d.Extras = append(d.Extras, "partitioning")
	}
	if w[body:].has("WITH", "SYSTEM", "VERSIONING") {
		d.Extras = append(d.Extras, "system versioning")
	}
	return nil
}

func (d *definition) parseColumn(c *event.Column, w words) {
	c.Counter = w.has("AUTO_INCREMENT")
	if expression := w.after("GENERATED", "ALWAYS", "AS"); strings.HasPrefix(expression, "(") {
		c.Generated, c.Virtual = inside(expression), w.has("VIRTUAL")
	}
	if value := w.after("DEFAULT"); value != "NULL" {
		c.Default = parseDefault(c.Type, value)
	}
	var options words
	for _, phrase := range []words{{"ON", "UPDATE"}, {"SRID"}, {"COMMENT"}} {
		if value := w.after(phrase...); value != "" {
			options = append(append(options, phrase...), value)
		}
	}
	if w.has("INVISIBLE") {
		options = append(options, "INVISIBLE")
	}
	c.Options = options.String()

	// MariaDB's JSON is a LONGTEXT with this check.
	switch check := inside(w.after("CHECK")); {
	case c.Type.Native == "longtext" && check == "json_valid("+Quoter.Name(c.Name)+")":
		c.Type, c.Collation, c.Loose = ParseType("json"), "", false
	case check != "":
		d.Checks = append(d.Checks, event.Check{Expression: check})
	}
}

// parseDefault evens out how the two servers print constants.
func parseDefault(t event.Type, word string) string {
	quoted := strings.HasPrefix(word, "'")
	switch {
	case quoted && (t.Kind == event.KindInt || t.Kind == event.KindDecimal || t.Kind == event.KindFloat):
		return inside(word)
	case quoted && t.Kind == event.KindBytes:
		return definitionLiteral(unquoteText(word))
	case strings.HasPrefix(word, "0x"):
		data, err := hex.DecodeString(word[2:])
		if err == nil && (t.Kind == event.KindBytes || t.Charset == "utf8mb4") {
			return definitionLiteral(string(data))
		}
	}
	return word
}

// definitionLiteral keeps a definition printable text, whatever bytes it has to hold.
func definitionLiteral(data string) string {
	if utf8.ValidString(data) && !strings.ContainsRune(data, 0) {
		return Quoter.Literal(data)
	}
	return "x'" + hex.EncodeToString([]byte(data)) + "'"
}

func (d *definition) parseIndex(w words) {
	kind, list := w[0], w.list()
	index := event.Index{Name: unquoteName(w.after("KEY")), Native: w[list:].String()}
	switch kind {
	case "PRIMARY":
		index = event.Index{Name: kind, Primary: true, Unique: true, Constraint: true, Native: "PRIMARY KEY " + index.Native}
	case "UNIQUE":
		index.Unique, index.Constraint, index.Native = true, true, "UNIQUE "+index.Native
	case "KEY":
	default:
		index.Native = kind + " " + index.Native
	}
	var names []string
	ordinary := kind == "KEY" || index.Unique
	for _, part := range split(inside(w[list]), ",") {
		part := wordsOf(part)
		column := part[0]
		ordinary = ordinary && strings.HasSuffix(column, "`") && !part.has("WITHOUT", "OVERLAPS")
		if column[0] == '`' {
			names = append(names, unquoteName(column[:strings.LastIndexByte(column, '`')+1]))
		}
	}
	if ordinary {
		index.Columns = names
	}
	d.Indexes = append(d.Indexes, index)

	// The server lists first the index that it takes for the key, which is the one that the binary
	// log names. A primary key on prefixes makes the whole values unique too.
	isKey := index.Primary || index.Unique && ordinary && slices.Equal(slices.Sorted(slices.Values(names)), slices.Sorted(slices.Values(d.serverKey)))
	if d.Key == nil && isKey {
		for _, name := range names {
			if place := d.ColumnIndex(name); place >= 0 { // a period is not a column
				d.Key = append(d.Key, place)
			}
		}
	}
}

func (d *definition) parseForeignKey(w words) {
	parent := split(w.after("REFERENCES"), ".")
	key := event.ForeignKey{
		Name:          unquoteName(w[1]),
		Columns:       unquoteNames(w.after("FOREIGN", "KEY")),
		Parent:        event.TableName{Schema: d.Schema, Name: unquoteName(parent[len(parent)-1])},
		ParentColumns: unquoteNames(w.after("REFERENCES", w.after("REFERENCES"))),
		OnDelete:      action(w, "DELETE"),
		OnUpdate:      action(w, "UPDATE"),
	}
	if len(parent) > 1 {
		key.Parent.Schema = unquoteName(parent[0])
	}
	if key.Parent.Schema == d.database {
		key.Parent.Schema = ""
	}
	d.ForeignKeys = append(d.ForeignKeys, key)
}

// action leaves out SET DEFAULT, which InnoDB treats as a refusal.
func action(w words, change string) event.Action {
	for _, action := range []event.Action{event.Cascade, event.SetNull} {
		if w.has(strings.Fields("ON " + change + " " + string(action))...) {
			return action
		}
	}
	return ""
}
