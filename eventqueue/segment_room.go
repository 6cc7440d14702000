package eventqueue

import (
	"path/filepath"

	"github.com/sqlsync-io/sqlsync/internal/folder"
)

const (
	// valueThreshold is the size from which Badger puts a value in its value log, and not in its
	// memory table, whose own log has twice the table's size.
	valueThreshold = 4 << 10
	memTableSize   = 1 << 20
	// roomAhead saves allocating before every write.
	roomAhead = 1 << 20
)

// room is the disk space that an open segment holds for its coming writes. Another program can fill the
// disk just after the queue has looked, and a write through a memory map must not be the one to find out.
type room struct {
	memLog, valueLog string
	// logged bytes have gone to the value log, or are about to. Its first held bytes are allocated.
	logged, held int64
}

// allocateRoom allocates what the next commit writes to the newest of each kind of log.
func (s *segment) allocateRoom() error {
	r := &s.room
	newest := map[string]string{}
	for _, name := range s.files {
		newest[filepath.Ext(name)] = name
	}
	if name := newest[".mem"]; name != r.memLog {
		if err := folder.Allocate(filepath.Join(s.dir, name), 2*memTableSize); err != nil {
			return err
		}
		r.memLog = name
	}
	if name := newest[".vlog"]; r.logged > 0 && (name != r.valueLog || r.logged > r.held) {
		if err := folder.Allocate(filepath.Join(s.dir, name), valueLogHeaderSize+r.logged+roomAhead); err != nil {
			return err
		}
		r.valueLog, r.held = name, r.logged+roomAhead
	}
	return nil
}
