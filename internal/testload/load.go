package testload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

const clients, largestAmount = 2, 5000

// Load is a running stream of transfers. It outlasts restarts of its server, and ends with the test.
type Load struct {
	*Bank
	background *repeater
}

// Start begins about so many transfers a second: by pgbench on PostgreSQL, and from Go elsewhere.
func (b *Bank) Start(t testing.TB, perSecond int) *Load {
	t.Helper()
	l, random := &Load{Bank: b, background: newRepeater(t)}, Random(t)
	if b.db.Engine.IsPostgres() {
		program := b.db.Server.Program(t, "pgbench")
		l.background.repeat(func(ctx context.Context) (time.Duration, error) {
			return 100 * time.Millisecond, b.pgbench(ctx, program, perSecond, random.Uint32())
		})
		return l
	}
	for range clients {
		own := rand.New(rand.NewPCG(random.Uint64(), 0))
		l.background.repeat(func(context.Context) (time.Duration, error) {
			return time.Duration(own.ExpFloat64() * clients * float64(time.Second) / float64(perSecond)), b.transfer(own)
		})
	}
	return l
}

// pgbench runs until its server goes away. The built-in script would fix the number of accounts.
func (b *Bank) pgbench(ctx context.Context, program string, perSecond int, seed uint32) error {
	cmd := exec.CommandContext(ctx, program, "--no-vacuum", "--file=-", "--time=3600", fmt.Sprint("--client=", clients),
		fmt.Sprint("--rate=", perSecond), fmt.Sprint("--random-seed=", seed), b.db.URL)
	cmd.Stdin = strings.NewReader(fmt.Sprintf(`\set aid random(1, %d)
		\set tid random(1, %d)
		\set bid random(1, %d)
		\set delta random(-%d, %[4]d)
		BEGIN; %s; END;`, b.accounts, tellers, branches, largestAmount, strings.Join(transfer, ";\n")))
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("pgbench: %w: %s", err, output)
	}
	return nil
}

func (b *Bank) transfer(random *rand.Rand) error {
	between := func(least, most int) string { return strconv.Itoa(least + random.IntN(most-least+1)) }
	variables := strings.NewReplacer(":aid", between(1, b.accounts), ":tid", between(1, tellers),
		":bid", between(1, branches), ":delta", between(-largestAmount, largestAmount))
	tx, err := b.db.DB.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // the first error is the one that tells
	for _, statement := range transfer {
		if _, err := tx.Exec(variables.Replace(statement)); err != nil {
			return err
		}
	}
	return tx.Commit()
}

// Advance waits until another transfer has been committed.
func (l *Load) Advance(t testing.TB) {
	t.Helper()
	l.background.awaitGrowth(t, "another transfer", func() (n int64, err error) {
		err = l.db.DB.QueryRow("SELECT count(*) FROM pgbench_history").Scan(&n)
		return n, err
	})
}

// Stop returns once no further transfer can commit.
func (l *Load) Stop(t testing.TB) {
	t.Helper()
	l.background.stop()
	if !l.db.Engine.IsPostgres() {
		return
	}
	testdb.Eventually(t, "the end of pgbench's sessions", func() error {
		left, err := l.db.Query("SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'pgbench'")
		if len(left) > 0 {
			return fmt.Errorf("%v are left", left)
		}
		return err
	})
}

// Abandon ends the load on a server that stays down.
func (l *Load) Abandon() { l.background.stop() }
