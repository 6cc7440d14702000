//go:build unix

package exec

import (
	"os"
	"syscall"
)

// ownGroup keeps Ctrl-C from the child, so that it can finish the batch in hand.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// killGroup ends what a child has left behind, which would otherwise run beside its successor.
func killGroup(leader *os.Process) {
	_ = syscall.Kill(-leader.Pid, syscall.SIGKILL) // usually nothing is left
}
