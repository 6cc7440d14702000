package lifecycle_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestCommandsReachANodeOverTLS(t *testing.T) {
	s := newSite(t, testdb.SQLite)
	authority := testdb.NewAuthority(t)
	cert, key, err := authority.Issue(s.files)
	testdb.Must(t, err)
	s.before = fmt.Sprintf("  http_cert: %s\n  http_key: %s\n  http_token: sesame\n", cert, key)
	s.run(s.jsonl("log", ""))
	s.command("wait --token sesame --ca "+authority.File).Expect(t, 0)
	s.command("members --json --token sesame --ca "+authority.File).Expect(t, 0, `"http":"https://127.0.0.1:`)
	s.command("status --ca "+authority.File).Expect(t, 1, "token is missing or wrong")
	s.command("wait --token sesame").Expect(t, 1, "not trusted", "--ca")
	s.command("status --ca "+key).Expect(t, 2, "no certificate")
	s.home.Command(t, "status", "--addr", strings.TrimPrefix(s.process.Addr(t), "https://")).Expect(t, 1, "speaks TLS")
}
