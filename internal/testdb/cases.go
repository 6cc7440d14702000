package testdb

import (
	"os"
	"slices"
	"testing"
)

// Full reports whether long checks should run at full size, as scripts/test --full asks.
func Full() bool { return os.Getenv("SQLSYNC_TEST_FULL") == "1" }

// UsualOr returns the usual value, and in a full run the other.
func UsualOr[T any](usual, full T) T {
	if Full() {
		return full
	}
	return usual
}

// UsualAnd returns the usual cases, and in a full run the further ones too.
func UsualAnd[T any](usual []T, further ...T) []T {
	return UsualOr(usual, slices.Concat(usual, further))
}

// OnEngines runs a test side by side for each engine.
func OnEngines(t *testing.T, engines []Engine, test func(*testing.T, Engine)) {
	t.Parallel()
	for _, engine := range engines {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			test(t, engine)
		})
	}
}
