//go:build unix

package cli

import "syscall"

// ownSession keeps a child from the signals that go to its parent's process group or terminal.
func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
