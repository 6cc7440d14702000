//go:build !linux

package sqlite

// Announce does nothing on this system.
func Announce(string, string) (leave func()) { return func() {} }

// Announced cannot tell on this system.
func Announced(string, string) bool { return false }
