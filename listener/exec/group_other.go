//go:build !unix

package exec

import (
	"os"
	"syscall"
)

// Other systems have no process groups.

func ownGroup() *syscall.SysProcAttr { return nil }

func killGroup(*os.Process) {}
