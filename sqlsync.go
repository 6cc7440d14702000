// Package sqlsync delivers a database's committed changes to listeners, from within a Go program.
//
// [Main] gives a binary with listeners of its own the whole command line:
//
//	func main() {
//		listener.Register("audit", newAudit)
//		sqlsync.Main()
//	}
//
// [Open] runs a node inside a program that has a main of its own.
package sqlsync

import (
	"os"

	"github.com/sqlsync-io/sqlsync/internal/cli"
)

// Main runs the command that the program's arguments name, and exits with its code: 0 if it is
// done, 1 if it failed, 2 for a mistake in the arguments or the configuration.
func Main() { os.Exit(cli.Run(os.Args[1:])) }
