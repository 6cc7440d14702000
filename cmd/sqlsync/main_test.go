package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestBadUsageExitsWith2AndRepeatsNoPassword(t *testing.T) {
	n := newNode(t)
	url := brokenServer(t)
	for line, phrase := range map[string]string{
		"":                                "a command is missing",
		"URL URL":                         "must be a command",
		"snyc URL URL":                    `did you mean "sync"`,
		"listener URL":                    "must be a command",
		"sync URL":                        "sync SOURCE TARGET",
		"sync URL URL --onse":             "unknown flag --onse",
		"sync URL URL -p" + password:      "unknown flag -p",
		"sync URL URL --URL":              "not a flag",
		"sync URL URL --once=URL":         "--once needs",
		"sync --tables URL URL URL":       "--tables takes TABLES",
		"sync URL URL --http 0.0.0.0:0":   "--token",
		"sync app:" + password + "@db db": "not a database URL",
		"run":                             "-c FILE",
		"run URL":                         "wrong number of arguments",
		"run -c URL":                      "--config takes FILE",
		"run -c missing.yaml":             "missing.yaml",
		"status --addr URL":               "HOST:PORT",
		"wait --timeout 5":                "duration",
		"listener remove URL":             "GROUP/NAME",
		"teardown":                        "either",
		"teardown URL --stream x":         "16 hexadecimal digits",
	} {
		n.Command(t, strings.Fields(strings.ReplaceAll(line, "URL", url))...).Expect(t, 2, phrase)
	}
	expectNoFiles(t, n)
}

func TestVersionAndProfile(t *testing.T) {
	n := newNode(t)
	n.Env = []string{"SQLSYNC_CPUPROFILE=cpu.pprof"}
	n.Command(t, "version").Expect(t, 0, "sqlsync ", " go1")
	if profile, err := os.ReadFile(filepath.Join(n.Dir, "cpu.pprof")); err != nil || len(profile) == 0 {
		t.Error("no profile was written")
	}
}

func TestDemoEndsEqualAndCanBeServed(t *testing.T) {
	n := newNode(t)
	n.Command(t, "demo").Expect(t, 0, "SIGKILL", "Both sides are equal")
	served := redirected(n, ">&2").Start(t, "demo", "--serve", "--http", anyPort)
	served.WaitLog(t, "the dashboard, at http://", "--addr ")
	address := regexp.MustCompile(`--addr (\S+)`).FindStringSubmatch(served.Log())[1]
	n.Command(t, "wait", "--addr", address).Expect(t, 0)
	served.Stop(t)
	expectNoFiles(t, n)
}
