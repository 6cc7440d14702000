package flow

import (
	"errors"
	"sync"
)

// Map calls do for all items side by side, and returns the results in the items' order.
func Map[T, R any](items []T, do func(T) R) []R {
	results := make([]R, len(items))
	var calls sync.WaitGroup
	for i, item := range items {
		calls.Go(func() { results[i] = do(item) })
	}
	calls.Wait()
	return results
}

// Each is Map that joins the errors.
func Each[T any](items []T, do func(T) error) error { return errors.Join(Map(items, do)...) }

// Call lets Map and Each run functions.
func Call[R any](f func() R) R { return f() }
