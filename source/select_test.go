package source

import (
	"errors"
	"slices"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
)

func TestSelectSuggestsTheNearestTable(t *testing.T) {
	var selection event.Selection
	for _, text := range []string{"log_*", "none_*", "Order"} {
		pattern, err := event.ParsePattern(text)
		if err != nil {
			t.Fatal(err)
		}
		selection = append(selection, pattern)
	}
	selected, err := Select(selection, []event.TableName{{Name: "log_b"}, {Schema: "sales", Name: "orders"}, {Name: "log_a"}})
	var unknown *UnknownTableError
	if !errors.As(err, &unknown) || unknown.Nearest != "sales.orders" || !slices.Equal(selected, []event.TableName{{Name: "log_a"}, {Name: "log_b"}}) {
		t.Errorf("got %v, %v", selected, err)
	}
}
