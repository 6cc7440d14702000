package jsonl

import (
	"bytes"
	"encoding/json"
	"os"
)

const (
	lineStart = `{"id":"`
	// inspected is how much of a last line is read at a time.
	inspected = 64 << 10
)

// mend makes a file end with a whole line, and returns its new size. It cuts off only what a crash
// can have left of a batch; other text is kept, and gets its line break.
func mend(file *os.File, size int64) (int64, error) {
	start, err := lastLine(file, size)
	if err != nil || start == size {
		return size, err
	}
	line := make([]byte, min(size-start, inspected))
	if _, err := file.ReadAt(line, start); err != nil {
		return size, err
	}
	// A power cut can leave zeros where data was about to be written.
	opening := bytes.TrimRight(line[:min(len(line), len(lineStart))], "\x00")
	if bytes.HasPrefix([]byte(lineStart), opening) && !json.Valid(line) {
		return start, file.Truncate(start)
	}
	_, err = file.WriteString("\n")
	return size + 1, err
}

// lastLine returns the offset after the last line break.
func lastLine(file *os.File, end int64) (int64, error) {
	for step := int64(1); end > 0; step = inspected {
		piece := make([]byte, min(step, end))
		end -= int64(len(piece))
		if _, err := file.ReadAt(piece, end); err != nil {
			return 0, err
		}
		if i := bytes.LastIndexByte(piece, '\n'); i >= 0 {
			return end + int64(i) + 1, nil
		}
	}
	return 0, nil
}

// shorten never lengthens a file, which a rotation may have emptied meanwhile.
func shorten(file *os.File, size int64) error {
	info, err := file.Stat()
	if err != nil || info.Size() <= size {
		return err
	}
	return file.Truncate(size)
}
