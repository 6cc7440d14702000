//go:build !linux

package jsonl

import "os"

func beginSync(*os.File) {}
