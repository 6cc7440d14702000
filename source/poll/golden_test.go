package poll

import (
	"reflect"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testformat"
)

func TestGoldenRecords(t *testing.T) {
	testformat.Records{
		"cursor": reflect.TypeFor[cursor](),
		"place":  reflect.TypeFor[place](),
	}.Check(t, "poll-records")
}
