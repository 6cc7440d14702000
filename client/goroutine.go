package client

import (
	"runtime"
	"strings"
)

// goroutine names one. It lets a callback call the Client's ordinary methods, with any context,
// and not be made to wait for itself. It is asked for only where the caller is about to wait.
type goroutine string

func currentGoroutine() goroutine {
	var stack [40]byte
	heading, _, _ := strings.Cut(string(stack[:runtime.Stack(stack[:], false)]), "[")
	return goroutine(heading)
}
