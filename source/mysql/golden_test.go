package mysql

import (
	"reflect"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testformat"
)

func TestGoldenRecords(t *testing.T) {
	testformat.Records{
		"change": reflect.TypeFor[change](),
	}.Check(t, "mysql-records")
}
