package demo

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestComparisonFindsEveryKindOfDifference(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	s, err := openShop(filepath.Join(t.TempDir(), shopFile))
	must(err)
	defer s.db.Close()
	for range routine {
		must(s.trade(t.Context()))
	}
	for damage, table := range map[string]string{
		"INSERT INTO ledger SELECT * FROM ledger ORDER BY 1 DESC LIMIT 1": "ledger",
		"DELETE FROM order_items WHERE order_id = 17":                     "order_items",
		"UPDATE orders SET note = '' WHERE id = 4":                        "orders",
		"UPDATE customers SET name = CAST(name AS BLOB) WHERE id = 9":     "customers",
	} {
		path := filepath.Join(t.TempDir(), replicaFile)
		_, err := s.db.Exec("VACUUM INTO ?", path)
		must(err)
		replica, err := openDatabase(path)
		must(err)
		if rows, err := compare(t.Context(), s.db, replica, table); err != nil || rows == 0 {
			t.Errorf("an exact copy of %s: %d rows, %v", table, rows, err)
		}
		_, err = replica.Exec(damage)
		must(err)
		if _, err := compare(t.Context(), s.db, replica, table); err == nil || !strings.Contains(err.Error(), table+" differs") {
			t.Errorf("after %s: %v", damage, err)
		}
		must(replica.Close())
	}
}
