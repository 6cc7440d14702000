package testdb

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
)

// Promtool returns the path of Prometheus's tool for checking rules and metrics.
func Promtool(t testing.TB) string {
	t.Helper()
	const name = "promtool"
	root, err := installDir()
	Must(t, err)
	path, err := exec.LookPath(filepath.Join(root, "prometheus", "bin", name))
	if err != nil {
		if path, err = exec.LookPath(name); err != nil {
			Must(t, fmt.Errorf("%s is %w", name, ErrNotInstalled))
		}
	}
	return path
}
