package testload

import (
	"cmp"
	"crypto/sha256"
	"math/rand/v2"
	"os"
	"testing"
)

const seedVariable = "SQLSYNC_TEST_SEED"

// Random returns a generator that the test's name and SQLSYNC_TEST_SEED, which is any text, decide.
func Random(t testing.TB) *rand.Rand {
	t.Helper()
	seed := cmp.Or(os.Getenv(seedVariable), "1")
	t.Logf("%s=%s", seedVariable, seed)
	return rand.New(rand.NewChaCha8(sha256.Sum256([]byte(seed + "/" + t.Name()))))
}
