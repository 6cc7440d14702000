package cursor

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/sqlsync-io/sqlsync/source/mysql/internal/binlog"
)

func TestPositionRisesAndSurvivesSaving(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		scheme := rapid.SampledFrom([]Scheme{Offsets, MySQLGTIDs, MariaDBGTIDs}).Draw(t, "scheme")
		c, err := New(scheme, "a log.999999", 1<<32-100, "")
		if err != nil {
			t.Fatal(err)
		}
		var sequences [4]uint64
		for _, origin := range rapid.SliceOf(rapid.IntRange(0, 3)).Draw(t, "origins") {
			before, _ := Parse(c.AppendState(nil))
			sequences[origin] += rapid.Uint64Range(1, 2).Draw(t, "step")
			id := binlog.GTID{Source: [16]byte{byte(origin / 2)}, Tag: []string{"", "tag"}[origin%2], Domain: uint32(origin), Sequence: sequences[origin]}
			if origin == 3 && c.Enter("a log.1000000", 7, max(c.Offset, 4)) != nil {
				t.Fatal("a longer number is refused")
			}
			if err := c.Pass(id, &binlog.Event{Start: c.Offset, End: c.Offset + 60, Sum: 9}); err != nil {
				t.Fatal(err)
			}
			saved, err := Parse(c.AppendState(nil))
			if err != nil || saved.Position() != c.Position() || saved.String() != c.String() || saved.LastStart != c.LastStart || saved.File != c.File {
				t.Fatalf("%s was saved as %s: %v", c, saved, err)
			}
			if c.Position() <= before.Position() || !c.Covers(before) || before.Covers(c) {
				t.Fatalf("%s does not follow %s", c, before)
			}
		}
	})
}

func TestForeignStatesAreRefused(t *testing.T) {
	for _, state := range []string{"", "2 f 0 4 0 0 0 0 1  b.1", "1 x 0 4 0 0 0 0 1  b.1", "1 y 0 4 0 0 0 0 1 nonsense b.1", "1 f 0 4 0 0 0 0 1  b.99999999"} {
		if _, err := Parse([]byte(state)); err == nil {
			t.Errorf("%q was accepted", state)
		}
	}
}
