// Package durable changes files so that the change outlasts a power cut once the call has returned.
package durable

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// SyncFolder makes a folder's entries durable.
func SyncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Rename moves a file or a folder within its folder.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return SyncFolder(filepath.Dir(to))
}

// ReplaceFile gives a private file new content, or leaves it as it was.
func ReplaceFile(path string, content []byte) error {
	return ReplaceFileWith(path, func(draft *os.File) error {
		_, err := draft.Write(content)
		return err
	})
}

// ReplaceFileWith is ReplaceFile with the content that a function writes.
func ReplaceFileWith(path string, write func(draft *os.File) error) error {
	draft, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err = write(draft); err == nil {
		err = draft.Sync()
	}
	if err := errors.Join(err, draft.Close()); err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return Rename(draft.Name(), path)
}
