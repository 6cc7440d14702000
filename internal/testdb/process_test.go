package testdb_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestServerDiesWithAKilledTestProcess(t *testing.T) {
	const victimVariable = "TESTDB_VICTIM"
	server := testdb.New(t, testdb.Postgres).Server
	if os.Getenv(victimVariable) != "" {
		fmt.Printf("%s %q\n", server.Addr, filepath.Dir(server.DataDir))
		t.Fatal(syscall.Kill(os.Getpid(), syscall.SIGKILL))
	}
	victim := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), victimVariable+"=1")
	output, _ := victim.Output() // it ends by being killed
	var addr, dir string
	if _, err := fmt.Sscanf(string(output), "%s %q", &addr, &dir); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	testdb.Eventually(t, "the server and its files to go", func() error {
		if _, err := os.Stat(dir); err == nil {
			return errors.New("the directory remains")
		}
		if conn, err := net.Dial("tcp", addr); err == nil {
			conn.Close()
			return errors.New("the server still listens")
		}
		return nil
	})
}
