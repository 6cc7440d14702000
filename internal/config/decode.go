package config

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/goccy/go-yaml"
)

// decode fills what into points at. It is used in place of the YAML library's decoder, which
// rewrites text that looks like a number and puts lines of the file into its errors.
func (v *value) decode(into any) error {
	target := reflect.ValueOf(into)
	if target.Kind() != reflect.Pointer || target.IsNil() {
		return fmt.Errorf("cannot decode parameters into %T: pass a pointer", into)
	}
	if v == nil {
		return nil
	}
	return v.fill(target.Elem())
}

func (v *value) fill(target reflect.Value) error {
	if raw, ok := target.Addr().Interface().(**value); ok {
		*raw = v
		return nil
	}
	if v.kind == null {
		return nil
	}
	switch into := target.Addr().Interface().(type) {
	case *any:
		*into = v.untyped()
		return nil
	case *time.Duration:
		return v.parseWith(func(text string) (err error) { *into, err = ParseDuration(text); return err })
	case choice:
		return v.parseWith(func(text string) error { return cmp.Or(choose(text, into.choices()), parseScalar(text, target)) })
	case encoding.TextUnmarshaler:
		return v.parseWith(func(text string) error { return into.UnmarshalText([]byte(text)) })
	}
	switch target.Kind() {
	case reflect.Pointer:
		if target.IsNil() {
			target.Set(reflect.New(target.Type().Elem()))
		}
		return v.fill(target.Elem())
	case reflect.Struct:
		return v.fillStruct(target)
	case reflect.Map:
		return v.fillMap(target)
	case reflect.Slice:
		items := v.items()
		target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
		return gather(items, func(i int, item *value) error { return item.fill(target.Index(i)) })
	}
	return v.parseWith(func(text string) error { return parseScalar(text, target) })
}

func (v *value) expect(wanted kind) error {
	if v.kind != wanted {
		return v.Errorf("%s must be %s, but is %s: check the indentation and the space after each colon", v.label(), wanted, v.kind)
	}
	return nil
}

func (v *value) parseWith(parse func(text string) error) error {
	if err := v.expect(scalar); err != nil {
		return err
	}
	if err := parse(v.text); err != nil {
		return v.Errorf("%s: %w", v.label(), err)
	}
	return nil
}

func (v *value) fillStruct(target reflect.Value) error {
	if err := v.expect(mapping); err != nil {
		return err
	}
	fields := fieldsOf(target)
	return gather(v.children, func(_ int, entry *value) error {
		field, known := fields[entry.key]
		if !known {
			return entry.Errorf("unknown key%s in %s: %s", entry.suspectKey(), v.label(), suggest(entry.key, slices.Sorted(maps.Keys(fields))))
		}
		return entry.fill(field.Value)
	})
}

// maxMistakes is how many mistakes are named in one map or list.
const maxMistakes = 20

// gather reads each of the values, and joins their mistakes.
func gather(values []*value, read func(int, *value) error) error {
	var found []error
	for i := 0; i < len(values) && len(found) < maxMistakes; i++ {
		if err := read(i, values[i]); err != nil {
			found = append(found, err)
		}
	}
	return errors.Join(found...)
}

type field struct {
	reflect.Value
	tag reflect.StructTag
}

func fieldsOf(target reflect.Value) map[string]field {
	fields := map[string]field{}
	for f, content := range target.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get("yaml"), ",")
		switch {
		case strings.Contains(options, "inline") && content.Kind() == reflect.Struct:
			maps.Copy(fields, fieldsOf(content))
		case f.IsExported() && name != "-":
			fields[cmp.Or(name, strings.ToLower(f.Name))] = field{content, f.Tag}
		}
	}
	return fields
}

func (v *value) fillMap(target reflect.Value) error {
	if err := v.expect(mapping); err != nil {
		return err
	}
	target.Set(reflect.MakeMap(target.Type()))
	for _, entry := range v.children {
		key, element := reflect.New(target.Type().Key()).Elem(), reflect.New(target.Type().Elem()).Elem()
		name := value{Place: entry.Place, key: v.key, kind: scalar, text: entry.key}
		if err := cmp.Or(name.fill(key), entry.fill(element)); err != nil {
			return err
		}
		target.SetMapIndex(key, element)
	}
	return nil
}

func (v *value) untyped() any {
	switch v.kind {
	case null:
		return nil
	case list:
		items := make([]any, len(v.children))
		for i, item := range v.children {
			items[i] = item.untyped()
		}
		return items
	case mapping:
		entries := map[string]any{}
		for _, entry := range v.children {
			entries[entry.key] = entry.untyped()
		}
		return entries
	}
	var typed any
	if v.plain && yaml.Unmarshal([]byte(v.text), &typed) == nil {
		return typed
	}
	return v.text
}

var wordPattern = regexp.MustCompile(`^[\w .-]{1,64}$`)

// label names a value in an error. A key that is no plain word may be a misplaced URL.
func (v *value) label() string {
	if !wordPattern.MatchString(v.key) {
		return "this entry"
	}
	return v.key
}

// suspectKey quotes an unknown key, unless it may be the tail of a password: inside { }, a comma
// in an unquoted value starts a new key, which has no value.
func (v *value) suspectKey() string {
	if v.kind == null {
		return ""
	}
	return quoteWord(v.key)
}

func quoteWord(text string) string {
	if !wordPattern.MatchString(text) {
		return ""
	}
	return " " + strconv.Quote(text)
}

// nearest returns the name most like the wanted one, and whether a slip could explain the difference.
func nearest(wanted string, names []string) (best string, near bool) {
	if len(names) == 0 {
		return "", false
	}
	distance := func(name string) int {
		return levenshtein.ComputeDistance(strings.ToLower(wanted), strings.ToLower(name))
	}
	best = slices.MinFunc(names, func(a, b string) int { return distance(a) - distance(b) })
	return best, distance(best) <= max(2, len(best)/4)
}

func suggest(wanted string, names []string) string {
	best, near := nearest(wanted, names)
	switch {
	case best == "":
		return "there are none to choose from"
	case near:
		return fmt.Sprintf("did you mean %q?", best)
	}
	return fmt.Sprintf("the nearest valid name is %q (all: %s)", best, strings.Join(names, ", "))
}
