package dbsync

import (
	"testing"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
)

func TestOnlyTriggersThatWriteWhatIsReplicatedMeddle(t *testing.T) {
	db, err := open(target.Config{URL: "postgres://user@localhost/db"})
	must(t, err)
	name := event.TableName{Schema: "public", Name: "orders"}
	orders := &table{record: record{Definition: &event.Table{TableName: name, Columns: []event.Column{{Name: "id"}, {Name: "changed"}}}}}
	s := &Synchronizer{db: db, tables: map[event.TableName]*table{name: orders}}
	for body, meddles := range map[string]bool{
		"SET NEW.changed = now()":                                                true,
		"set new.own = 1, new.`Changed` = 2":                                     true,
		"BEGIN\n  NEW.changed := now(); RETURN NEW; END":                         true,
		"AFTER UPDATE ON orders BEGIN UPDATE orders SET changed = 1; END":        true,
		"UPDATE ONLY public.orders AS o SET changed = 1":                         true,
		`INSERT OR IGNORE INTO "orders"(id) VALUES (1)`:                          true,
		"DELETE FROM [orders]":                                                   true,
		"SET NEW.own = NEW.changed":                                              false,
		"IF NEW.id = 1 AND NEW.changed = 2 THEN SIGNAL SQLSTATE '45000'; END IF": false,
		"AFTER UPDATE ON orders BEGIN UPDATE orders SET own = 1; END":            false,
		"INSERT INTO archive.orders SELECT * FROM orders":                        false,
		"INSERT INTO orders_search VALUES (NEW.id)":                              false,
	} {
		if effect := s.meddling(orders, target.Trigger{Body: body}); (effect != "") != meddles {
			t.Errorf("%q: found %q", body, effect)
		}
	}
}
