package testnode

import (
	"fmt"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// Direction is the engine of a source and that of a target.
type Direction [2]testdb.Engine

// From returns the source's engine.
func (d Direction) From() testdb.Engine { return d[0] }

// To returns the target's engine.
func (d Direction) To() testdb.Engine { return d[1] }

// String suits a subtest's name.
func (d Direction) String() string { return fmt.Sprintf("%s to %s", d.From(), d.To()) }

// EveryDirection returns the directions from each of [testdb.Engines] to each.
func EveryDirection() (all []Direction) {
	for _, from := range testdb.Engines {
		for _, to := range testdb.Engines {
			all = append(all, Direction{from, to})
		}
	}
	return all
}

// InDirections runs a test side by side on a new pair for each direction.
func InDirections(t *testing.T, all []Direction, test func(*Pair)) {
	t.Parallel()
	for _, d := range all {
		t.Run(d.String(), func(t *testing.T) {
			t.Parallel()
			test(NewPair(t, d.From(), d.To()))
		})
	}
}

// Pair is a source, a target, and the node that runs between them.
type Pair struct {
	*testing.T
	Node           *Node
	Source, Target *testdb.Database
	// From and To are the URLs that sqlsync is given.
	From, To string
	// Process is the one that [Pair.Sync] or [Pair.Start] began last.
	Process *Process
}

// NewPair returns a pair of empty databases.
func NewPair(t *testing.T, from, to testdb.Engine) *Pair {
	t.Helper()
	return PairOf(t, testdb.New(t, from), testdb.New(t, to))
}

// PairOf puts a new node between two databases.
func PairOf(t *testing.T, source, target *testdb.Database) *Pair {
	return &Pair{T: t, Node: New(t), Source: source, Target: target, From: source.URL, To: target.URL}
}

// Config returns that of a group, g, with one DBSynchronizer, replica. Its tables, params and further
// keys are YAML, without their brackets.
func (p *Pair) Config(tables, params, keys string) string {
	return fmt.Sprintf("groups:\n  g:\n    source: %q\n    listeners:\n      replica: {type: dbsync, tables: [%s], params: {target: %q, %s}, %s}\n",
		p.From, tables, p.To, params, keys)
}

// Start runs the node on a config, as [Node.Configure] takes it.
func (p *Pair) Start(config string) *Process {
	p.Helper()
	p.Process = p.Node.Run(p, config)
	return p.Process
}

// Sync starts "sync".
func (p *Pair) Sync(flags ...string) *Process {
	p.Helper()
	p.Process = p.Node.Sync(p, p.From, p.To, flags...)
	return p.Process
}

// Follow starts "sync", and waits until it has caught up.
func (p *Pair) Follow(flags ...string) *Process {
	p.Helper()
	p.Sync(flags...).Settle(p)
	return p.Process
}

// Once runs "sync --once" to its end.
func (p *Pair) Once(flags ...string) Result {
	p.Helper()
	return p.Node.Once(p, p.From, p.To, flags...)
}

// CatchUp is Once, after which all tables must be equal.
func (p *Pair) CatchUp(flags ...string) Result {
	p.Helper()
	result := p.Once(flags...).Expect(p, 0)
	p.Equal()
	return result
}

// Command runs a command that talks to the process.
func (p *Pair) Command(args ...string) Result {
	p.Helper()
	return p.Process.Command(p, args...)
}

// Change commits statements on the source, and then does as [Pair.Converge].
func (p *Pair) Change(statements string, tables ...string) {
	p.Helper()
	p.Source.Exec(p, statements)
	p.Converge(tables...)
}

// Converge fails the test unless the process makes the named tables, or all, equal with no hold.
func (p *Pair) Converge(tables ...string) {
	p.Helper()
	p.Process.Settle(p)
	p.Equal(tables...)
}

// Equal fails the test unless the named tables, or all, are equal.
func (p *Pair) Equal(tables ...string) {
	p.Helper()
	Equal(p, p.Source, p.Target, tables...)
}

// Expect is [testdb.Database.Expect] on the target.
func (p *Pair) Expect(query, want string) {
	p.Helper()
	p.Target.Expect(p, query, want)
}
