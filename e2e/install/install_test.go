// Package install_test installs sqlsync outside the checkout in each documented way, and uses it there.
package install_test

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestMain(m *testing.M) { testnode.Main(m) }

const (
	module  = "github.com/sqlsync-io/sqlsync"
	release = "0.9.1"
)

// shell runs a script in a folder. Its Go flags are those of scripts/test, so that all builds
// share their compiled dependencies.
func shell(t *testing.T, dir, script string, env ...string) string {
	t.Helper()
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = dir, append(append(os.Environ(), "GOFLAGS=-trimpath -gcflags=all=-dwarf=false -modcacherw", "CGO_ENABLED=0"), env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

// tagged returns a repository that holds the working tree as a release.
func tagged(t *testing.T) string {
	repository := t.TempDir()
	shell(t, "../..", `
		git init -q "$REPOSITORY"
		git --git-dir "$REPOSITORY/.git" --work-tree . add --all
		cd "$REPOSITORY"
		git -c user.name=test -c user.email=test@example.com commit -qm release
		git checkout -q .
		git tag v`+release, "REPOSITORY="+repository)
	return repository
}

func shop(t *testing.T) (source, target *testdb.Database) {
	source, target = testdb.New(t, testdb.Postgres), testdb.New(t, testdb.SQLite)
	source.Exec(t, "CREATE TABLE orders (id int PRIMARY KEY, note text); INSERT INTO orders VALUES (1, 'copied')")
	return source, target
}

func follows(t *testing.T, process *testnode.Process, source, target *testdb.Database) {
	process.Settle(t)
	source.Exec(t, "INSERT INTO orders VALUES (2, 'streamed')")
	process.Settle(t)
	testnode.Equal(t, source, target)
}

func works(t *testing.T, binary string) {
	node := &testnode.Node{Dir: t.TempDir(), Binary: binary}
	node.Command(t, "version").Expect(t, 0, "sqlsync v"+release+" ")
	node.Command(t, "demo").Expect(t, 0, "Both sides are equal")
	source, target := shop(t)
	follows(t, node.Sync(t, source.URL, target.URL), source, target)
}

func TestEachWayToInstallGivesAWorkingProgram(t *testing.T) {
	repository, dist := tagged(t), t.TempDir()
	platform := testdb.UsualOr("linux/"+runtime.GOARCH, "")
	shell(t, repository, `scripts/package -o "$DIST" `+platform+`; cd "$DIST"; sha256sum --check SHA256SUMS`, "DIST="+dist)

	t.Run("archive", func(t *testing.T) {
		name := fmt.Sprintf("sqlsync_%s_linux_%s", release, runtime.GOARCH)
		shell(t, dist, "tar -xzf "+name+".tar.gz")
		binary := filepath.Join(dist, name, "sqlsync")
		program, err := elf.Open(binary)
		testdb.Must(t, err)
		defer program.Close()
		if program.Section(".interp") != nil {
			t.Error("the binary is not static")
		}
		works(t, binary)
	})

	t.Run("deb", func(t *testing.T) {
		name, root := fmt.Sprintf("sqlsync_%s_%s.deb", release, runtime.GOARCH), t.TempDir()
		testnode.Mentions(t, shell(t, dist, `dpkg-deb --extract `+name+` "$ROOT"; dpkg-deb --field `+name, "ROOT="+root), "Version: "+release)
		works(t, root+"/usr/bin/sqlsync")

		unit := shell(t, root, "cat lib/systemd/system/sqlsync.service")
		start := strings.Fields(strings.ReplaceAll(regexp.MustCompile(`(?m)^ExecStart=(.*)`).FindStringSubmatch(unit)[1], " /", " "+root+"/"))
		service := &testnode.Node{Dir: root + "/etc/sqlsync", Binary: root + start[0]}
		shell(t, root, "mkdir etc/sqlsync")
		source, target := shop(t)
		service.Configure(t, fmt.Sprintf("groups: {shop: {source: %q, listeners: {replica: {type: dbsync, tables: [orders], params: {target: %q}}}}}",
			source.URL, target.URL))
		process := service.Start(t, start[1:]...)
		follows(t, process, source, target)
		process.Stop(t)
	})

	if !testdb.Full() {
		return // what follows unpacks every module again
	}
	t.Run("go install", func(t *testing.T) {
		home := t.TempDir()
		// The release gets a module cache of its own, which is filled from the usual one.
		shell(t, home, `
			export GOPROXY="file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)"
			GOMODCACHE=$PWD/modules GOBIN=$PWD go install `+module+"/cmd/sqlsync@v"+release,
			"GONOPROXY="+module, "GOSUMDB=off",
			"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
		works(t, filepath.Join(home, "sqlsync"))
	})
}
