package dbsync

import (
	"reflect"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testformat"
)

func TestGoldenRecords(t *testing.T) {
	testformat.Records{
		"table":   reflect.TypeFor[record](),
		"origins": reflect.TypeFor[origins](),
	}.Check(t, "target-records")
}
