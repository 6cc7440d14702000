package schema

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/convert"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
)

func (t *draft) translateCheck(expression string) (string, bool) {
	check, ok := t.translate(expression)
	return check.sql, ok && check.class == boolClass
}

// translateGenerated returns "" unless the target would compute the source's values.
func (t *draft) translateGenerated(c *column) string {
	value, ok := t.translate(c.Generated)
	want := t.typeTerm(c)
	switch {
	case !ok || value.class != want.class:
	case want.class == boolClass,
		want.class == textClass && c.Type.Size == 0 && c.Type.Kind == event.KindText,
		want.class == numberClass && (value.scale <= want.scale && (c.Type.Size > 0 || !value.decimal) && value.bound < 1e35):
		return value.sql
	}
	return ""
}

var (
	currentTimestamp = regexp.MustCompile(`(?i)^\(?((now|current_timestamp|localtimestamp|transaction_timestamp)(\(\d?\))?|datetime\('now'\))\)?$`)
	currentDate      = regexp.MustCompile(`(?i)^\(?(current_date|curdate\(\)|date\('now'\))\)?$`)
	plainNumber      = regexp.MustCompile(`^-?\d+(\.\d+)?(e[-+]\d+)?$`)
)

// translateDefault takes the current time and literals. It returns "" for NULL.
func (t *draft) translateDefault(c *column) (string, bool) {
	switch kind := c.Type.Kind; {
	case (kind == event.KindTimestamp || kind == event.KindInstant) && currentTimestamp.MatchString(c.Default):
		if isMySQL(t.Engine) {
			return fmt.Sprintf("CURRENT_TIMESTAMP(%d)", c.to.Scale), true
		}
		return "CURRENT_TIMESTAMP", true
	case kind == event.KindDate && currentDate.MatchString(c.Default):
		return "(CURRENT_DATE)", true
	}
	literal, ok := t.translate(c.Default)
	if !ok || !literal.isLiteral || c.Type.Kind == event.KindBytes {
		return "", false
	}
	if literal.class == nullClass {
		return "", true
	}
	value, ok := t.convertLiteral(c, literal)
	text := string(value.Data)
	isNumber := c.to.Kind == event.KindInt || c.to.Kind == event.KindDecimal || c.to.Kind == event.KindFloat
	switch {
	case !ok:
		return "", false
	case isNumber, value.Class == event.Integer, value.Class == event.Real:
		return text, plainNumber.MatchString(text)
	case c.to.Kind == event.KindBits && isMySQL(t.Engine):
		return "b" + t.Quoter.Literal(text), true
	case c.to.Kind == event.KindInstant && isMySQL(t.Engine):
		text = strings.TrimSuffix(text, "+00")
	case isMySQL(t.Engine) && c.isLarge():
		// MySQL takes it only as an expression, whose quotes and other characters it garbles.
		return "(" + t.Quoter.Literal(text) + ")", !strings.ContainsFunc(text, func(r rune) bool { return r == '\'' || r == '\\' || r > '~' })
	}
	return t.Quoter.Literal(text), true
}

// convertLiteral converts a default as it would a row's value, so that the target is sure to hold it.
func (t *draft) convertLiteral(c *column, literal term) (event.Value, bool) {
	class, text := event.Plain, literal.value
	if t.source.Engine == event.SQLite {
		class = event.Text
		if literal.class == boolClass {
			class, text = event.Integer, map[string]string{"t": "1", "f": "0"}[text]
		}
	}
	return t.convertValue(c, event.Value{Class: class, Data: []byte(text)})
}

func (t *draft) convertValue(c *column, v event.Value) (event.Value, bool) {
	source := &event.Table{Engine: t.source.Engine, Columns: []event.Column{{Type: c.Type}}}
	to := c.to
	if t.Engine == event.SQLite {
		to = sqlite.TypeOf(to.Native)
	}
	mapping, err := convert.NewMapping(source, &event.Table{Engine: t.Engine, Columns: []event.Column{{Type: to}}}, convert.Rules{}, nil)
	if err != nil {
		return event.Value{}, false
	}
	converter, err := mapping.Converter(source)
	if err != nil {
		return event.Value{}, false
	}
	row, err := converter.Append(nil, event.Row{}.Append(v))
	if err != nil {
		return event.Value{}, false
	}
	return row.At(0), true
}
