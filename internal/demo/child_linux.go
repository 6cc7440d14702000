package demo

import "syscall"

// childAttributes keep Ctrl-C from the child, and end it even if the demo itself is killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
