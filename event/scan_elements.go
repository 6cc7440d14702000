package event

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
)

var (
	arrayElement = regexp.MustCompile(`(?s)^(?:"((?:[^"\\]|\\.)*)"|([^{}",\\]+))(?:,|$)`)
	arrayEscape  = regexp.MustCompile(`(?s)\\(.)`)

	errNotFlat = errors.New("it is not a flat array that counts from 1: scan into a string")
)

// storeElements fills a slice from a set or an array, whose elements it reads as text.
func (f Field) storeElements(target reflect.Value) error {
	if isByteSlice(target.Type().Elem()) {
		return errors.New("its elements are text: scan into []string")
	}
	elements, err := splitElements(f.Kind(), string(f.Value.Data))
	if err != nil {
		return err
	}
	target.Set(reflect.MakeSlice(target.Type(), len(elements), len(elements)))
	f.Column = &Column{Name: f.Name(), Type: Type{Kind: KindText}}
	for i, element := range elements {
		f.Value = element
		if err := f.store(target.Index(i)); err != nil {
			return fmt.Errorf("element %d: %w", i+1, err)
		}
	}
	return nil
}

func splitElements(kind Kind, text string) (elements []Value, err error) {
	if kind == KindSet {
		for label := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
			elements = append(elements, Value{Plain, []byte(label)})
		}
		return elements, nil
	}
	if !strings.HasPrefix(text, "{") || !strings.HasSuffix(text, "}") {
		return nil, errNotFlat
	}
	for text = text[1 : len(text)-1]; text != ""; {
		match := arrayElement.FindStringSubmatch(text)
		if match == nil {
			return nil, errNotFlat
		}
		element := Value{Class: Null}
		if match[2] != "NULL" {
			element = Value{Plain, []byte(arrayEscape.ReplaceAllString(match[1], "$1") + match[2])}
		}
		elements, text = append(elements, element), text[len(match[0]):]
	}
	return elements, nil
}
