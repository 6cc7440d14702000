package source

import (
	"reflect"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testformat"
)

func TestGoldenRecords(t *testing.T) {
	testformat.Records{
		"state":    reflect.TypeFor[state](),
		"catalog":  reflect.TypeFor[catalog](),
		"progress": reflect.TypeFor[progress](),
		"span":     reflect.TypeFor[KeySpan](),
	}.Check(t, "scheduler-records")
}
