package testnode

import (
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// Shop is a pair with a table of orders, whose target refuses negative amounts.
type Shop struct{ *Pair }

// NewShop returns a shop whose source has one order, and whose target has none yet.
func NewShop(t *testing.T, engine testdb.Engine) Shop {
	t.Helper()
	s := Shop{NewPair(t, engine, engine)}
	const orders = "CREATE TABLE orders (id int PRIMARY KEY, amount int, note text"
	s.Source.Exec(t, orders+"); INSERT INTO orders VALUES (1, 1, 'first')")
	s.Target.Exec(t, orders+", CONSTRAINT positive CHECK (amount >= 0))")
	return s
}

// Mend makes a target that is a server take negative amounts.
func (s Shop) Mend() {
	s.Helper()
	s.Target.Exec(s, "ALTER TABLE orders DROP CONSTRAINT positive")
}
