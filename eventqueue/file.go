package eventqueue

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
)

// formatVersion covers the layout of the directory, of its two files and of the segments' keys.
const formatVersion = 1

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// saveFile replaces a file atomically and durably with a version, content and a checksum.
func saveFile[T any](d disk, name string, content T) error {
	buffer := bytes.NewBuffer([]byte{formatVersion})
	if err := gob.NewEncoder(buffer).Encode(content); err != nil {
		return err
	}
	data := binary.BigEndian.AppendUint32(buffer.Bytes(), crc32.Checksum(buffer.Bytes(), castagnoli))
	if err := d.makeRoom(); err != nil {
		return err
	}
	if err := replaceFile(filepath.Join(d.dir, name), data); err != nil {
		return fmt.Errorf("save the queue's %s: %w: check the disk and its free space", name, err)
	}
	return nil
}

func loadFile[T any](d disk, name string) (content T, err error) {
	path := filepath.Join(d.dir, name)
	data, err := os.ReadFile(path)
	if err != nil {
		return content, damagedIfMissing(path, err)
	}
	end := len(data) - crc32.Size
	if end < 1 || binary.BigEndian.Uint32(data[end:]) != crc32.Checksum(data[:end], castagnoli) {
		return content, &DamagedError{path, errors.New("the file does not match its checksum")}
	}
	if data[0] != formatVersion {
		return content, fmt.Errorf("%s has format %d, and this sqlsync reads format %d: run the version that wrote it", path, data[0], formatVersion)
	}
	err = gob.NewDecoder(bytes.NewReader(data[1:end])).Decode(&content)
	return content, err
}

func damagedIfMissing(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return &DamagedError{path, fs.ErrNotExist}
	}
	return err
}

func replaceFile(path string, data []byte) error {
	draft := path + ".new"
	f, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return errors.Join(err, os.Remove(draft))
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

func syncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
