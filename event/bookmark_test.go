package event

import (
	"errors"
	"net/url"
	"testing"

	"pgregory.net/rapid"
)

func TestBookmarkReadsBackAndNeedsNoEscaping(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		e := Event{
			Op: rapid.SampledFrom([]Op{OpInsert, OpRead}).Draw(t, "op"), Ordinal: rapid.Uint32().Draw(t, "ordinal"),
			Transaction: Transaction{Position: Position(rapid.Uint64().Draw(t, "position"))},
			Table:       &Table{TableName: TableName{rapid.String().Draw(t, "schema"), rapid.StringN(1, 60, -1).Draw(t, "name")}},
		}
		if b, err := ParseBookmark(e.ID()); err != nil || b != e.Bookmark() || url.QueryEscape(e.ID()) != e.ID() {
			t.Fatalf("%s reads back as %+v: %v", e.ID(), b, err)
		}
	})
}

func TestCopiedRowsHaveIDsOfTheirOwn(t *testing.T) {
	keyed, keyless := &Table{TableName: TableName{Name: "t"}, Key: []int{0}}, &Table{TableName: TableName{Name: "t"}}
	id := func(table *Table, ordinal uint32, value string) string {
		return (&Event{Op: OpRead, Table: table, Ordinal: ordinal, After: Row(nil).AppendString(Plain, value)}).ID()
	}
	if id(keyed, 1, "a") != id(keyed, 2, "a") {
		t.Error("a row's id depends on the order of the copy")
	}
	if id(keyed, 1, "a") == id(keyed, 1, "b") || id(keyless, 1, "a") == id(keyless, 2, "a") {
		t.Error("two rows share an id")
	}
}

func FuzzParseBookmark(f *testing.F) {
	for _, text := range []string{
		"", "00000000016b3748", "00000000016B3748", "00000000016b3748-", "00000000016b3748-2-public.orders", "00000000016b3748-02-t",
		"00000000016b3748-4294967296-t", "00000000016b3748-2-", "00000000016b3748-2-.t", "00000000016b3748-2-a.b.c", "00000000016b3748-2-a~2eb",
		"00000000016b3748-2-~6", "00000000016b3748-2-~61", "00000000016b3748-r000102030405060708090a0b-t", "00000000016b3748-r00-t",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		b, err := ParseBookmark(text)
		if _, typed := errors.AsType[*BookmarkError](err); !typed && b.String() != text {
			t.Fatalf("%q reads as %s: %v", text, b, err)
		}
	})
}
