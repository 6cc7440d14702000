//go:build !unix

package jsonl

import (
	"context"
	"os"
)

// Other systems have no advisory locks, and cannot sync a folder.

func lock(context.Context, *os.File) error { return nil }

func syncFolder(string) error { return nil }
