//go:build !linux

package folder

// Allocate does nothing, since only Linux can fill the holes of a sparse file.
func Allocate(string, int64) error { return nil }
