package postgres

import (
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testformat"
	"github.com/sqlsync-io/sqlsync/source"
)

func TestGoldenRecords(t *testing.T) {
	testformat.Records{
		"publication": reflect.TypeFor[ledger](),
		"state":       reflect.TypeFor[checkpointState](),
		"message":     reflect.TypeFor[message](),
		"span-origin": reflect.TypeFor[spanOrigin](),
		"span":        reflect.TypeFor[blockSpan](),
	}.Check(t, "postgres-records")
}

func TestGoldenPublicationComment(t *testing.T) {
	testformat.Each(t, "postgres", func(t *testing.T, dir string) {
		var l ledger
		testformat.Read(t, filepath.Join(dir, "publication.json"), &l)
		if names := fmt.Sprint(namesOf(l.Tables)); names != "[public.kinds public.parts]" {
			t.Errorf("the comment lists %s", names)
		}
	})
}

func TestANewerStateIsNotTakenForAnotherSource(t *testing.T) {
	_, err := originOf(source.Checkpoint{State: []byte(`{"version": 99, "system": 7}`)})
	if err == nil || !strings.Contains(err.Error(), "format 99") {
		t.Errorf("got %v", err)
	}
}
