// Package verify tests the verify command, through the built binary.
package verify

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestMain(m *testing.M) { testnode.Main(m) }

// inTurn runs a test in the given directions, and in a full run in all, one after the other.
func inTurn(t *testing.T, test func(*pair), usual ...direction) {
	for _, d := range testdb.UsualOr(usual, testnode.EveryDirection()) {
		t.Run(d.String(), func(t *testing.T) { test(newPair(t, d.From(), d.To())) })
	}
}

type direction = testnode.Direction

// pair has the steps that this package's tests share.
type pair struct{ *testnode.Pair }

func newPair(t *testing.T, from, to testdb.Engine) *pair { return &pair{testnode.NewPair(t, from, to)} }

func (p *pair) command(flags ...string) testnode.Result {
	p.Helper()
	return p.Node.Command(p.T, append([]string{"verify", p.Source.URL, p.Target.URL}, flags...)...)
}

// verify runs the form with two URLs, which must end with the code.
func (p *pair) verify(code int, flags ...string) findings {
	p.Helper()
	return parse(p.T, p.command(append(flags, "--json")...).Expect(p.T, code))
}

// report is spelled out here so that renaming a field breaks a test.
type report struct {
	Table, State, Error                string
	SourceRows                         int `json:"source_rows"`
	TargetRows                         int `json:"target_rows"`
	Missing, Extra, Changed, Unsettled int
	Repaired, Kept, Unlisted           int
	Notes                              []string
	Rows                               []struct {
		Kind, Problem string
		Key           json.RawMessage
		Copies        int
		Columns       []struct {
			Name           string
			Source, Target json.RawMessage
		}
	}
}

// findings holds the reports by their tables' bare names.
type findings struct {
	*testing.T
	tables map[string]report
}

func parse(t *testing.T, result testnode.Result) findings {
	t.Helper()
	var output struct {
		Equal     bool
		Listeners []struct{ Tables []report }
	}
	if err := json.Unmarshal([]byte(result.Stdout), &output); err != nil || output.Equal != (result.Code == 0) {
		t.Fatalf("verify ended with %d and printed %s (%v)", result.Code, result.Stdout, err)
	}
	f := findings{t, map[string]report{}}
	for _, l := range output.Listeners {
		for _, r := range l.Tables {
			f.tables[strings.TrimPrefix(r.Table, "public.")] = r
		}
	}
	return f
}

// expect fails unless a table has the state and exactly the rows, each as in `changed {"id":7} name`.
func (f findings) expect(table, state string, rows ...string) findings {
	f.Helper()
	r := f.tables[table]
	var got []string
	for _, row := range r.Rows {
		line := row.Kind + " " + string(row.Key)
		if row.Copies > 1 {
			line += fmt.Sprintf(" x%d", row.Copies)
		}
		for _, c := range row.Columns {
			line += " " + c.Name
		}
		got = append(got, line)
	}
	if slices.Sort(got); r.State != state || !slices.Equal(got, slices.Sorted(slices.Values(rows))) {
		f.Fatalf("table %s is %q with %q, want %q with %q\n%+v", table, r.State, got, state, rows, r)
	}
	return f
}
