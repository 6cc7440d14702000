package main

import (
	"context"
	"maps"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
	"github.com/sqlsync-io/sqlsync/listener/listenertest"
)

func TestOnlyTheChangedRowIsReadAgain(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), &out, t.TempDir()); err != nil {
		t.Fatal(err)
	}
	const want = `product 1 costs 250 (cached: false)
product 2 costs 990 (cached: false)
product 1 costs 250 (cached: true)
product 2 costs 990 (cached: true)
UPDATE products SET cents = 275 WHERE id = 1
product 1 costs 275 (cached: false)
product 2 costs 990 (cached: true)
`
	if out.String() != want {
		t.Errorf("it printed:\n%s", &out)
	}
}

func TestWhatEachChangeForgets(t *testing.T) {
	cache := &prices{cents: map[int64]int64{1: 10, 2: 20, 3: 30, 4: 40}}
	h := listenertest.New(t, func(context.Context, listener.Params) (listener.Listener, error) { return cache, nil }, "")
	products := listenertest.NewTable("products", listenertest.Key("id", event.KindInt))
	id := func(n int) listenertest.Row { return listenertest.Row{"id": n} }

	err := h.Commit(products.Update(id(1), id(2)), products.Delete(id(3)))
	if err != nil || !maps.Equal(cache.cents, map[int64]int64{4: 40}) {
		t.Errorf("the cache holds %v, %v", cache.cents, err)
	}
	if err := h.Commit(products.Truncate()); err != nil || len(cache.cents) > 0 {
		t.Errorf("after a truncate the cache holds %v, %v", cache.cents, err)
	}
}
