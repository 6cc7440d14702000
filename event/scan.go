package event

import (
	"database/sql"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
)

// Scan stores the value where into points: in a string, []byte, bool, number, time.Time,
// time.Duration, any, Field, sql.Scanner or encoding.TextUnmarshaler. JSON also fits a struct, map
// or slice, and a set or flat array a slice. NULL needs a pointer, slice, map, any or sql.Null type.
// Only a Field takes an absent value.
func (f Field) Scan(into any) error {
	target := reflect.ValueOf(into)
	if target.Kind() != reflect.Pointer || target.IsNil() {
		return fmt.Errorf("cannot scan into %T: pass a pointer", into)
	}
	if err := f.store(target.Elem()); err != nil {
		return f.cannotRead(target.Type().Elem().String(), err)
	}
	return nil
}

func (f Field) store(target reflect.Value) error {
	into := target.Addr().Interface()
	if field, raw := into.(*Field); raw && !f.unknown {
		*field = f.Clone()
		return nil
	}
	if f.IsAbsent() {
		return f.missing()
	}
	if isSQLNull(target.Type()) {
		// Their own Scan would round.
		target.SetZero()
		target.Field(1).SetBool(!f.IsNull())
		if f.IsNull() {
			return nil
		}
		return f.store(target.Field(0))
	}
	if scanner, scans := into.(sql.Scanner); scans {
		value, _ := f.Any() // it is not absent
		return scanner.Scan(value)
	}
	if f.IsNull() {
		switch target.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface:
			target.SetZero()
			return nil
		}
		return fmt.Errorf("%w: scan into a pointer or an sql.Null", ErrNull)
	}
	var err error
	switch into := into.(type) {
	case *any:
		*into, err = f.Any()
	case *time.Time:
		*into, err = f.time()
	case *time.Duration:
		*into, err = parseClock(string(f.Value.Data))
	case encoding.TextUnmarshaler:
		err = into.UnmarshalText(f.Clone().Value.Data)
	default:
		err = f.storeByKind(target)
	}
	return err
}

func isSQLNull(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.PkgPath() == "database/sql" && strings.HasPrefix(t.Name(), "Null")
}

func (f Field) storeByKind(target reflect.Value) error {
	switch kind := target.Kind(); {
	case kind == reflect.Pointer:
		// A new one, since an earlier row may have been copied with the old.
		target.Set(reflect.New(target.Type().Elem()))
		return f.store(target.Elem())
	case kind == reflect.String:
		target.SetString(string(f.Value.Data))
	case isByteSlice(target.Type()):
		target.SetBytes(append([]byte{}, f.Value.Data...))
	case kind == reflect.Bool:
		b, err := f.boolean()
		target.SetBool(b)
		return err
	case target.CanInt():
		return storeWhole(f.signed, target.OverflowInt, target.SetInt)
	case target.CanUint():
		return storeWhole(f.unsigned, target.OverflowUint, target.SetUint)
	case target.CanFloat():
		n, err := exactFloat(f.numeral(), target.Type().Bits())
		target.SetFloat(n)
		return err
	case kind == reflect.Slice && (f.Kind() == KindSet || f.Kind() == KindArray):
		return f.storeElements(target)
	case f.Kind() == KindJSON || f.Kind() == KindText:
		target.SetZero()
		document := json.NewDecoder(strings.NewReader(string(f.Value.Data)))
		document.UseNumber() // a float64 would round
		if !json.Valid(f.Value.Data) {
			return errors.New("it is not JSON")
		}
		return document.Decode(target.Addr().Interface())
	default:
		return fmt.Errorf("it is of kind %s", f.Kind())
	}
	return nil
}

func isByteSlice(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}

func storeWhole[T int64 | uint64](read func() (T, error), overflows func(T) bool, set func(T)) error {
	n, err := read()
	switch {
	case err != nil:
		return err
	case overflows(n):
		return errRange
	}
	set(n)
	return nil
}
