// Command sqlsync delivers a database's committed changes to listeners, such as another database.
package main

import "github.com/sqlsync-io/sqlsync"

func main() { sqlsync.Main() }
