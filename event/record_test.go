package event

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"testing"
)

var people = &Table{TableName: TableName{Name: "people"}, Key: []int{0}, Columns: []Column{
	{Name: "id", Type: Type{Kind: KindInt}}, {Name: "full_name", Type: Type{Kind: KindText}}, {Name: "note", Type: Type{Kind: KindText}},
}}

func person(t *testing.T, values ...any) Row {
	t.Helper()
	row, err := NewRow(people, values...)
	if err != nil {
		t.Fatal(err)
	}
	return row
}

func TestKeyAndChangedColumns(t *testing.T) {
	for _, c := range []struct {
		op            Op
		before, after Row
		want          string
	}{
		{OpInsert, nil, person(t, 1, "a", nil), "[1] false [id full_name note] id=1 full_name=a note=NULL"},
		{OpUpdate, person(t, 1, "a", ""), person(t, 1, Unsent, nil), "[1] false [note] id=1 full_name=a note=NULL"},
		{OpUpdate, nil, person(t, 1, "a", Unsent), "[1] false [full_name] id=1 full_name=a"},
		{OpUpdate, person(t, 1, Unsent, Unsent), person(t, 2, "a", Unsent), "[2] true [id full_name] id=2 full_name=a"},
		{OpUpdate, person(t, 1, Unsent, Unsent), person(t, Unsent, "a", Unsent), "[1] false [full_name] id=1 full_name=a"},
		{OpDelete, person(t, 1, Unsent, Unsent), nil, "[1] false [] id=1"},
		{OpTruncate, nil, nil, "[] false [] "},
	} {
		e := Event{Op: c.op, Table: people, Before: c.before, After: c.after}
		if got := fmt.Sprint(e.Key(), e.KeyChanged(), e.Changed(), e.Current()); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
	if e := SchemaChange(people.TableName, "was dropped"); e.Current().Exists() || len(e.Key())+len(e.Changed()) > 0 {
		t.Error("a schema change has a row")
	}
}

func TestNullAbsentAndUnknownAreThreeThings(t *testing.T) {
	r := Record{people, person(t, 1, nil, Unsent)}
	for column, want := range map[string]error{"full_name": ErrNull, "note": ErrAbsent, "age": ErrNoColumn} {
		if _, err := r.Get(column).Text(); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", column, err, want)
		}
	}
	if err := r.Get("note").Scan(new(sql.NullString)); !errors.Is(err, ErrAbsent) {
		t.Errorf("an absent value was taken for NULL: %v", err)
	}
	if got := fmt.Sprint(r.Map()); got != "map[full_name:<nil> id:1]" {
		t.Errorf("the map is %s", got)
	}
	if _, err := NewRowFromMap(people, map[string]any{"id": 1, "age": 2}); !errors.Is(err, ErrNoColumn) {
		t.Errorf("a row with an unknown column: %v", err)
	}
	if _, err := NewRowFromMap(people, map[string]any{"id": nil}); err == nil {
		t.Error("a key was built of NULL")
	}
}

func TestScanningAStruct(t *testing.T) {
	type identified struct{ ID int32 }
	var got struct {
		identified
		FullName *string
		Remark   string `db:"note,optional"`
		Raw      Field  `db:"note"`
		Later    int    `db:",optional"`
		Own      int    `db:"-"`
	}
	if err := (Record{people, person(t, 1, "a", "n")}).Scan(&got); err != nil || got.ID != 1 || *got.FullName != "a" || got.Remark != "n" {
		t.Fatalf("got %+v, %v", got, err)
	}
	sparse := Record{people, person(t, 2, nil, Unsent)}
	if err := sparse.Scan(&got); err != nil || got.ID != 2 || got.FullName != nil || got.Remark != "n" || !got.Raw.IsAbsent() {
		t.Fatalf("got %+v, %v", got, err)
	}
	for want, into := range map[error]any{
		ErrNull: new(struct{ FullName string }), ErrAbsent: new(struct{ Note *string }), ErrNoColumn: new(struct{ Age string }),
	} {
		if err := sparse.Scan(into); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	if err := (Record{Table: people}).Scan(&got); !errors.Is(err, ErrNoRow) {
		t.Errorf("without a row: %v", err)
	}
	if sparse.Scan(got) == nil || sparse.Scan(nil) == nil || sparse.Scan((*identified)(nil)) == nil {
		t.Error("something other than a pointer to a struct was taken")
	}
}

func TestAClonedBatchSharesNoRows(t *testing.T) {
	batch := Batch{Events: []Event{{Op: OpInsert, Table: people, After: person(t, 1, "a", nil)}}}
	clone := batch.Clone()
	clear(batch.Events[0].After)
	clear(batch.Events)
	if e := clone.Events[0]; e.Before != nil || !slices.Equal(e.After, person(t, 1, "a", nil)) {
		t.Errorf("the clone became %+v", e)
	}
}
