package event

import (
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestRowsKeepAndMergeValues(t *testing.T) {
	value := rapid.Custom(func(t *rapid.T) Value {
		v := Value{Class: Class(rapid.IntRange(0, int(Blob)).Draw(t, "class"))}
		if v.HasData() {
			v.Data = rapid.SliceOfN(rapid.Byte(), 0, 40).Draw(t, "data")
		}
		return v
	})
	same := func(a, b Value) bool { return a.Class == b.Class && bytes.Equal(a.Data, b.Data) }
	rapid.Check(t, func(t *rapid.T) {
		var older, newer Row
		var merged []Value
		complete := true
		for i := range rapid.IntRange(1, 8).Draw(t, "columns") {
			was, is := value.Draw(t, "was"), value.Draw(t, "is")
			older, newer = older.Append(was), newer.Append(is)
			if !same(newer.At(i), is) {
				t.Fatalf("column %d is %v, want %v", i, newer.At(i), is)
			}
			if is.Class == Absent {
				is, complete = was, false
			}
			merged = append(merged, is)
		}
		if got := Row(nil).AppendMerged(older, newer).Values(nil); !slices.EqualFunc(got, merged, same) || newer.Complete() != complete {
			t.Fatalf("merged %v, want %v; complete %v", got, merged, newer.Complete())
		}
	})
}

func TestStreamedTableRenumbersItsKey(t *testing.T) {
	whole := &Table{Columns: []Column{{Name: "total", Unsent: true}, {Name: "id", Default: "1"}}, Key: []int{1}}
	if slim := whole.Streamed(); len(slim.Columns) != 1 || slim.Columns[0].Default != "" || !slices.Equal(slim.Key, []int{0}) {
		t.Errorf("got %+v", slim)
	}
}
