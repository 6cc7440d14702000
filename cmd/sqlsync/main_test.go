package main

import (
	"os"
	"strings"
	"testing"
)

func TestBadUsageExitsWith2AndRepeatsNoPassword(t *testing.T) {
	f := newFolder(t)
	url := f.deadTarget()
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
		f.run(strings.Fields(strings.ReplaceAll(line, "URL", url))...).exits(2, phrase)
	}
	if f.has("sqlsync-data") {
		t.Error("bad usage made a data directory")
	}
}

func TestVersionAndProfile(t *testing.T) {
	f := newFolder(t)
	version := f.command("version")
	version.cmd.Env = append(version.cmd.Env, "SQLSYNC_CPUPROFILE=cpu.pprof")
	version.start().exits(0).prints(`^sqlsync \S+ go1`)
	if !f.has("cpu.pprof") {
		t.Error("no profile was written")
	}
}

func TestDemoEndsEqualAndCanBeServed(t *testing.T) {
	f := newFolder(t)
	plain, served := f.run("demo"), f.run("demo", "--serve", "--http", anyPort)
	plain.exits(0, "SIGKILL", "Both sides are equal")
	address := served.prints(`status --addr (\S+)\n`)
	f.run("wait", "--addr", address).exits(0)
	served.terminate().exits(0, "Both sides are equal")
	if left, err := os.ReadDir(f.path); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}
