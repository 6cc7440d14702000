package datadir

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyADamagedKeyForMasksMayBeDeleted(t *testing.T) {
	for content, want := range map[string]string{"sqlsync-key2-later": "run a newer sqlsync", "sqlsync-key1-cut": "or delete it"} {
		d := At(t.TempDir())
		if err := os.WriteFile(filepath.Join(d.Path, maskFile), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := d.MaskSecret(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", content, err, want)
		}
	}
}
