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

var engines = []testdb.Engine{testdb.Postgres, testdb.MariaDB, testdb.MySQL, testdb.SQLite}

type route struct{ from, to testdb.Engine }

// onRoutes runs a test on the given routes, and in a full run on every pair of engines.
func onRoutes(t *testing.T, test func(*pair), routes ...route) {
	if testdb.Full() {
		routes = nil
		for _, from := range engines {
			for _, to := range engines {
				routes = append(routes, route{from, to})
			}
		}
	}
	for _, r := range routes {
		t.Run(fmt.Sprintf("%s to %s", r.from, r.to), func(t *testing.T) { test(newPair(t, r.from, r.to)) })
	}
}

// pair is a source, a target and a node between them.
type pair struct {
	*testing.T
	node           *testnode.Node
	source, target *testdb.Database
}

func newPair(t *testing.T, from, to testdb.Engine) *pair {
	return &pair{t, testnode.New(t), testdb.New(t, from), testdb.New(t, to)}
}

func (p *pair) once() {
	p.Helper()
	p.node.Once(p.T, p.source.URL, p.target.URL).Expect(p.T, 0)
}

func (p *pair) follow() *testnode.Process {
	p.Helper()
	stream := p.node.Sync(p.T, p.source.URL, p.target.URL)
	stream.Settle(p.T)
	return stream
}

func (p *pair) command(flags ...string) testnode.Result {
	p.Helper()
	return p.node.Command(p.T, append([]string{"verify", p.source.URL, p.target.URL}, flags...)...)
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
