// Package testnode drives the built sqlsync binary as a user would, and compares databases with
// code that owes nothing to the product. A package that uses it calls [Main] from TestMain.
//
// A test fails if any process that it started prints a race report, a stack trace or the test
// servers' password. A test that fails shows what its processes printed.
package testnode

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// binaryVariable names a binary to test instead of building one, such as a release.
const binaryVariable = "SQLSYNC_TEST_BINARY"

var buildDir string

// Main runs a package's tests, removes the binary and the shared servers, and exits.
func Main(m *testing.M) { testdb.Main(suite{m}) }

// MainSideBySide is Main for tests that mostly wait, so that more may run at once than there are
// cores. The command line still wins.
func MainSideBySide(m *testing.M, tests int) {
	if err := flag.Set("test.parallel", strconv.Itoa(tests)); err != nil {
		panic(err)
	}
	Main(m)
}

// exampleVariable makes a test binary run its package's main function.
const exampleVariable = "SQLSYNC_TEST_EXAMPLE"

// MainOfExample is Main for a package that uses [NewExample].
func MainOfExample(m *testing.M, main func()) {
	if os.Getenv(exampleVariable) != "" {
		main()
		return
	}
	Main(m)
}

type suite struct{ *testing.M }

func (s suite) Run() int {
	defer func() { _ = os.RemoveAll(buildDir) }() // it is temporary either way
	return s.M.Run()
}

// Binary returns the path of the sqlsync binary, which is built once for each test process, with
// the race detector if the test has it.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	testdb.Must(t, err)
	return path
}

// Race reports whether the test, and so the binary, has the race detector.
func Race() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

var build = sync.OnceValues(func() (string, error) {
	if path := os.Getenv(binaryVariable); path != "" {
		return filepath.Abs(path)
	}
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the module: %w", err)
	}
	root := filepath.Dir(strings.TrimSpace(string(module)))
	if err := dependOn(root); err != nil {
		return "", err
	}
	if buildDir, err = os.MkdirTemp("", "sqlsync-binary-"); err != nil {
		return "", err
	}
	path := filepath.Join(buildDir, "sqlsync")
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-race="+strconv.FormatBool(Race()), "-o", path, "./cmd/sqlsync")
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build sqlsync: %w\n%s", err, output)
	}
	return path, nil
})

// dependOn lists the module's directories, so that go test does not reuse a result after the
// product, which the tests do not import, has changed.
func dependOn(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		return err
	})
}
