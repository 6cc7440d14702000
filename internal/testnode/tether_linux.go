package testnode

import "syscall"

// tethered makes a child die with a test process that is killed or times out.
func tethered() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
