package testdb

import (
	"testing"
	"time"
)

const (
	// patience bounds every wait. It is long because the race detector and a busy machine are slow.
	patience     = 90 * time.Second
	pollInterval = 25 * time.Millisecond
)

// Eventually calls condition until it returns nil, and fails the test with its last error if that
// takes more than 90 seconds.
func Eventually(t testing.TB, what string, condition func() error) {
	t.Helper()
	start := time.Now()
	for {
		err := condition()
		if err == nil {
			return
		}
		waited := time.Since(start)
		if waited > patience {
			t.Fatalf("gave up waiting for %s: %v", what, err)
		}
		time.Sleep(min(pollInterval+waited/10, time.Second))
	}
}
