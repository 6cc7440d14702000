package inspect

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

func TestTransportsAreJudged(t *testing.T) {
	for transport, want := range map[dialect.Transport]string{
		{}:                  "<nil>",
		{Host: "::1"}:       "<nil>",
		{Host: "localhost"}: "<nil>",
		{Host: "db"}:        "unencrypted",

		{Host: "db", Encrypted: true}: "not checked",
		{Host: "db", Encrypted: true, Verified: true, Expires: time.Now().AddDate(1, 0, 0)}: "<nil>",
		{Host: "db", Encrypted: true, Verified: true, Expires: time.Now().AddDate(0, 0, 3)}: "expires on",
	} {
		if got := fmt.Sprint(judge(transport, "OPTIONS")); !strings.Contains(got, want) {
			t.Errorf("%+v: %s", transport, got)
		}
	}
}
