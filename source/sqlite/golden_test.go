package sqlite

import (
	"reflect"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testformat"
)

func TestGoldenRecords(t *testing.T) {
	testformat.Records{
		"anchor": reflect.TypeFor[anchor](),
		"census": reflect.TypeFor[census](),
		"layout": reflect.TypeFor[layout](),
	}.Check(t, "sqlite-records")
}
