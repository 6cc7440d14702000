package testformat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// Records holds types that are stored as JSON, by the names of their files.
type Records map[string]reflect.Type

// Check is [Golden.Check] for a record of each type in which every field is set, as no real run
// would leave them all at once. Today's types must keep all that the files hold.
func (r Records) Check(t *testing.T, name string) {
	Golden{Name: name, Record: r.record, Open: r.open}.Check(t)
}

func (r Records) record(t *testing.T, dir string) {
	for name, kind := range r {
		value := reflect.New(kind)
		fill(value.Elem(), name, nil)
		text, err := json.MarshalIndent(value.Interface(), "", " ")
		testdb.Must(t, err)
		testdb.Must(t, os.WriteFile(filepath.Join(dir, name+".json"), append(text, '\n'), 0o600))
	}
}

func (r Records) open(t *testing.T, dir string) string {
	entries, err := os.ReadDir(dir)
	testdb.Must(t, err)
	for _, entry := range entries {
		kind, known := r[entry.Name()[:len(entry.Name())-len(".json")]]
		if !known {
			t.Fatalf("no type reads %s", entry.Name())
		}
		Read(t, filepath.Join(dir, entry.Name()), reflect.New(kind).Interface())
	}
	return ""
}

// Read parses a file of JSON into a pointer, and fails the test if anything of it is lost.
func Read(t *testing.T, path string, into any) {
	t.Helper()
	stored, err := os.ReadFile(path)
	testdb.Must(t, err)
	testdb.Must(t, json.Unmarshal(stored, into))
	again, err := json.Marshal(into)
	testdb.Must(t, err)
	kept := leaves(t, again)
	for place, value := range leaves(t, stored) {
		if kept[place] != value {
			t.Errorf("%s has %s at %s, which is read as %q", filepath.Base(path), value, place, kept[place])
		}
	}
}

// leaves returns a document's values by their places.
func leaves(t *testing.T, text []byte) map[string]string {
	var document any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	testdb.Must(t, decoder.Decode(&document))
	all := map[string]string{}
	var walk func(place string, value any)
	walk = func(place string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, item := range value {
				walk(place+"/"+key, item)
			}
		case []any:
			for i, item := range value {
				walk(fmt.Sprint(place, "/", i), item)
			}
		default:
			all[place] = fmt.Sprintf("%#v", value)
		}
	}
	walk("", document)
	return all
}

// fill sets all that is exported: a text to its field's name, and a number to one. A type that
// holds itself is filled twice.
func fill(v reflect.Value, name string, within []reflect.Type) {
	switch kind := v.Kind(); {
	case kind == reflect.Struct:
		if first := slices.Index(within, v.Type()); first >= 0 && slices.Contains(within[first+1:], v.Type()) {
			return
		}
		for i := range v.NumField() {
			fill(v.Field(i), v.Type().Field(i).Name, append(within, v.Type()))
		}
	case !v.CanSet():
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), name, within)
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), name, within)
	case kind == reflect.Array:
		fill(v.Index(0), name, within)
	case kind == reflect.Map:
		key, item := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key, name, within)
		fill(item, name, within)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, item)
	case kind == reflect.String:
		v.SetString(name)
	case kind == reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}
