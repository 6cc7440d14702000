//go:build !linux

package testnode

import "syscall"

// tethered has no effect here: only a test's cleanup ends its children.
func tethered() *syscall.SysProcAttr { return nil }
