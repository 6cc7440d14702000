// Package sqlsync is the sqlsync command as a library, for binaries with listeners of their own:
//
//	func main() {
//		listener.Register("audit", newAudit)
//		sqlsync.Main()
//	}
package sqlsync

import (
	"os"

	"github.com/sqlsync-io/sqlsync/internal/cli"
)

// Main runs the command that the program's arguments name, and exits with its code: 0 if it is
// done, 1 if it failed, 2 for a mistake in the arguments or the configuration.
func Main() { os.Exit(cli.Run(os.Args[1:])) }
