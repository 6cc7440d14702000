package sqlsync_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// plumbing knows nothing of replication, and is for any package.
var plumbing = []string{
	"internal/durable", "internal/finding", "internal/flow", "internal/folder", "internal/logging", "internal/plain", "internal/registry",
}

// mayImport gives, for each part of the product, the others that it may use beside plumbing. A part
// is a folder with all below it, unless one of those is listed itself.
var mayImport = map[string]string{
	"event":      "",
	"connection": "",
	"crypto":     "",

	"internal/dialect": "event connection",
	"eventqueue":       "event",
	"client":           "event connection client/wire",
	"client/wire":      "event",
	"source":           "event connection internal/dialect",
	"source/publish":   "event connection source client/wire",
	"listener":         "event connection crypto internal/dialect",
	"dbsync":           "event connection listener internal/dialect",
	"cluster":          "event connection crypto eventqueue",

	"internal/arbiter":  "event connection cluster internal/dialect",
	"internal/capture":  "event connection source eventqueue",
	"internal/view":     "event listener internal/dialect",
	"internal/dispatch": "event connection eventqueue listener internal/view",
	"internal/feed":     "event eventqueue source source/publish client/wire internal/view",

	"internal/config":       "event connection crypto source listener cluster internal/dialect internal/view internal/dispatch",
	"listener/listenertest": "event connection crypto listener internal/config",

	"internal/status":  "connection internal/dispatch",
	"internal/control": "event eventqueue",
	"internal/datadir": "event crypto",
	"internal/parts":   "event connection crypto source source/publish listener dbsync internal/arbiter internal/view internal/config",

	"internal/check": "event source listener cluster internal/dialect internal/arbiter internal/view internal/config " +
		"internal/status internal/control internal/datadir internal/parts",
	"internal/verification": "event source listener dbsync internal/dialect internal/dispatch internal/config internal/datadir internal/parts",
	"internal/teardown":     "source internal/arbiter internal/config internal/datadir internal/parts",
	"internal/pipeline": "event connection source source/publish eventqueue listener cluster client/wire internal/capture internal/dispatch internal/feed " +
		"internal/config internal/status internal/control internal/datadir internal/parts",
	"internal/node": "event connection crypto listener cluster client/wire internal/arbiter internal/dispatch internal/feed " +
		"internal/config internal/status internal/control internal/datadir internal/parts internal/check internal/pipeline",

	"internal/metrics":   "connection internal/dispatch internal/status",
	"internal/dashboard": "",
	"internal/admin":     "connection internal/config internal/status internal/control internal/metrics internal/dashboard",
	"internal/demo":      "connection internal/admin",
	"internal/cli": "event connection crypto listener dbsync client internal/dispatch internal/config internal/status internal/control " +
		"internal/check internal/verification internal/teardown internal/node internal/admin internal/demo",
	".":   "listener internal/config internal/status internal/control internal/node internal/admin internal/cli",
	"cmd": ".",

	// Examples show what users can do, so they get only what is public.
	"examples": ". event connection crypto source listener listener/listenertest dbsync client",
}

const module = "github.com/sqlsync-io/sqlsync"

// partOf returns the path itself for a package that is in no part.
func partOf(path string) string {
	if path == module {
		return "."
	}
	path = strings.TrimPrefix(path, module+"/")
	for part := path; ; part = part[:strings.LastIndex(part, "/")] {
		if _, listed := mayImport[part]; listed {
			return part
		} else if !strings.Contains(part, "/") {
			return path
		}
	}
}

func TestImportsFollowTheDesign(t *testing.T) {
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		part := partOf(paths[0])
		if slices.ContainsFunc([]string{"bench", "e2e", "scripts", "internal/test"}, func(tool string) bool { return strings.HasPrefix(part, tool) }) {
			continue
		}
		allowed := slices.Concat(strings.Fields(mayImport[part]), plumbing, []string{part})
		for _, path := range paths[1:] {
			if strings.HasPrefix(path, module) && !slices.Contains(allowed, partOf(path)) {
				t.Errorf("%s imports %s, against the direction of the design", paths[0], path)
			}
		}
	}
}
