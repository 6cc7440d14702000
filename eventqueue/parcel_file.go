package eventqueue

import (
	"bufio"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/durable"
)

// A parcel's file starts with a header of big-endian fields. Each block follows its uint32 length,
// in the box, and the last is the one that does not continue.
const (
	atParcelVersion  = 0  // byte
	atParcelEvents   = 1  // uint64
	atParcelCommit   = 9  // int64: microseconds
	atParcelLabel    = 17 // a length of one byte, and room for a box's label
	atParcelChecksum = atParcelLabel + 1 + saltSize + checkSize
	parcelHeaderSize = atParcelChecksum + crc32.Size
)

var errDamagedLetter = errors.New("the dead letter is damaged")

func parcelHeader(parcel Parcel, label []byte) []byte {
	header := make([]byte, atParcelChecksum, parcelHeaderSize)
	header[atParcelVersion], header[atParcelLabel] = formatVersion, byte(len(label))
	order.PutUint64(header[atParcelEvents:], parcel.Events)
	order.PutUint64(header[atParcelCommit:], uint64(parcel.CommittedAt.UnixMicro()))
	copy(header[atParcelLabel+1:], label)
	return order.AppendUint32(header, crc32.Checksum(header, castagnoli))
}

// writeParcel makes or replaces a parcel atomically. The caller holds parcelMu.
func (q *Queue) writeParcel(position event.Position, next func() (event.Block, error)) error {
	box, err := q.disk.keys.newBox()
	if err != nil {
		return err
	}
	path, parcel := q.parcelPath(position), Parcel{Bytes: parcelHeaderSize}
	if err := makePrivateDir(filepath.Dir(path)); err != nil {
		return err
	}
	err = durable.ReplaceFileWith(path, func(f *os.File) error {
		for number, continues := 0, true; continues; number++ {
			block, err := next()
			if err != nil {
				return err
			}
			select {
			case <-q.closing:
				return ErrClosed
			default:
			}
			sealed := box.seal(block, partKey(uint64(position), number))
			if err := q.disk.needFree(int64(len(sealed))); err != nil {
				return err
			}
			if _, err := f.WriteAt(order.AppendUint32(nil, uint32(len(sealed))), parcel.Bytes); err != nil {
				return err
			}
			if _, err := f.WriteAt(sealed, parcel.Bytes+4); err != nil {
				return err
			}
			parcel = Parcel{block.FirstCommit(), parcel.Events + uint64(block.Events()), parcel.Bytes + 4 + int64(len(sealed))}
			continues = block.Continues()
		}
		_, err := f.WriteAt(parcelHeader(parcel, box.label), 0)
		return err
	})
	if err == nil {
		q.setParcel(position, &parcel)
	}
	return err
}

// LetterReader reads the blocks of a parked transaction, on one goroutine.
type LetterReader struct {
	file     *os.File
	in       *bufio.Reader
	position event.Position
	parcel   Parcel
	box      box

	left   int64 // in the file
	blocks int
	events uint64
	ended  bool
}

// ReadParcel opens the parcel of a position. It stays readable if it is discarded meanwhile.
func (q *Queue) ReadParcel(position event.Position) (*LetterReader, error) {
	f, err := os.Open(q.parcelPath(position))
	if err != nil {
		return nil, err
	}
	r := &LetterReader{file: f, in: bufio.NewReader(f), position: position}
	if err := r.readHeader(q.disk.keys); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *LetterReader) readHeader(keys keyring) error {
	info, err := r.file.Stat()
	if err != nil {
		return err
	}
	r.left = info.Size()
	header, err := r.take(parcelHeaderSize)
	switch {
	case err != nil:
		return r.damaged(err)
	case order.Uint32(header[atParcelChecksum:]) != crc32.Checksum(header[:atParcelChecksum], castagnoli) || header[atParcelLabel] > saltSize+checkSize:
		return r.damaged(errors.New("its header does not match its checksum"))
	case header[atParcelVersion] != formatVersion:
		return otherFormat(r.file.Name(), header[atParcelVersion])
	}
	r.parcel = Parcel{time.UnixMicro(int64(order.Uint64(header[atParcelCommit:]))), order.Uint64(header[atParcelEvents:]), info.Size()}
	r.box, err = keys.box(header[atParcelLabel+1:][:header[atParcelLabel]], r.file.Name())
	return err
}

func (r *LetterReader) take(size int64) ([]byte, error) {
	if r.left -= size; r.left < 0 {
		return nil, errors.New("it is cut short")
	}
	data := make([]byte, size)
	_, err := io.ReadFull(r.in, data)
	return data, err
}

func (r *LetterReader) damaged(cause error) error {
	return fmt.Errorf("%w at %s: %w: check the disk, then discard it and resync its listener", errDamagedLetter, r.file.Name(), cause)
}

// Next returns the next block, or false after the last, which is the one that does not continue.
func (r *LetterReader) Next() (block event.Block, ok bool, err error) {
	if r.ended {
		return nil, false, nil
	}
	if block, err = r.read(); err != nil {
		return nil, false, r.damaged(err)
	}
	return block, true, nil
}

func (r *LetterReader) read() (block event.Block, err error) {
	length, err := r.take(4)
	if err == nil {
		block, err = r.take(int64(order.Uint32(length)))
	}
	if err == nil && r.box.aead != nil {
		block, err = r.box.open(nil, block, partKey(uint64(r.position), r.blocks))
	}
	if err == nil {
		err = block.Check()
	}
	if err != nil {
		return nil, err
	}
	r.blocks, r.events = r.blocks+1, r.events+uint64(block.Events())
	if block.Reach() != r.position || !block.Continues() && r.events != r.parcel.Events {
		return nil, errors.New("it does not hold the transaction that was parked")
	}
	r.ended = !block.Continues()
	return block, nil
}

// Close frees the file.
func (r *LetterReader) Close() { _ = r.file.Close() }
