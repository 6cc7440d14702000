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
	"slices"

	"github.com/sqlsync-io/sqlsync/internal/durable"
)

// formatVersion covers the layout of the directory, of its files and of the segments' keys.
const formatVersion = 1

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// saveFile replaces a file atomically and durably with a version, the label of a box after its
// length, the content in that box, and a checksum.
func saveFile[T any](d disk, name string, content T) error {
	var encoded bytes.Buffer
	box, err := d.keys.newBox()
	if err := errors.Join(err, gob.NewEncoder(&encoded).Encode(content), d.makeRoom()); err != nil {
		return err
	}
	data := slices.Concat([]byte{formatVersion, byte(len(box.label))}, box.label, box.seal(encoded.Bytes(), []byte(name)))
	data = binary.BigEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
	if err := durable.ReplaceFile(filepath.Join(d.dir, name), data); err != nil {
		return fmt.Errorf("save the queue's %s: %w: check the disk and its free space", name, err)
	}
	return nil
}

// read returns the parts of what saveFile wrote.
func (d disk) read(name string) (label, sealed []byte, err error) {
	path := filepath.Join(d.dir, name)
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, damagedIfMissing(path, err)
	}
	end := len(data) - crc32.Size
	switch {
	case end < 2 || binary.BigEndian.Uint32(data[end:]) != crc32.Checksum(data[:end], castagnoli):
		return nil, nil, &DamagedError{path, errors.New("the file does not match its checksum")}
	case data[0] != formatVersion:
		return nil, nil, otherFormat(path, data[0])
	}
	start := min(2+int(data[1]), end)
	return data[2:start], data[start:end], nil
}

func otherFormat(path string, version byte) error {
	return fmt.Errorf("%s has format %d, and this sqlsync reads format %d: run the version that wrote it", path, version, formatVersion)
}

func loadFile[T any](d disk, name string) (content T, err error) {
	label, sealed, err := d.read(name)
	if err != nil {
		return content, err
	}
	path := filepath.Join(d.dir, name)
	box, err := d.keys.box(label, path)
	if err != nil {
		return content, err
	}
	encoded, err := box.open(nil, sealed, []byte(name))
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(encoded)).Decode(&content)
	}
	if err != nil {
		return content, &DamagedError{path, err}
	}
	return content, nil
}

func damagedIfMissing(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return &DamagedError{path, fs.ErrNotExist}
	}
	return err
}
