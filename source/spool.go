package source

import (
	"bufio"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
)

const spoolBuffer = 256 << 10

// spool is a Snapshot of the rows that a full traversal found, so that a slow listener does not
// hold the traversal up. Its file has no name, and is encrypted with a key that only memory holds.
type spool struct {
	at       Checkpoint
	tables   []*event.Table
	sections map[event.TableName]*section

	file   *os.File // nil in a snapshot without rows
	key    cipher.Block
	writer *bufio.Writer
	size   int64
}

// section is the part of a spool outside which a table has no row.
type section struct {
	number   uint64
	from, to int64
	table    *event.Table
}

func emptySnapshot(tables []*event.Table, position event.Position) *spool {
	s := &spool{at: Checkpoint{Position: position}, sections: map[event.TableName]*section{}}
	for i, table := range tables {
		table = forCopies(table)
		table.EstimatedRows = 0
		s.tables, s.sections[table.TableName] = append(s.tables, table), &section{number: uint64(i), table: table}
	}
	return s
}

func newSpool(dir string, tables []*event.Table) (s *spool, err error) {
	s = emptySnapshot(tables, 0)
	if s.key, err = aes.NewCipher([]byte(rand.Text())[:24]); err != nil {
		return nil, err
	}
	if s.file, err = os.CreateTemp(dir, "copy"); err != nil {
		return nil, err
	}
	if err := os.Remove(s.file.Name()); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.writer = bufio.NewWriterSize(cipher.StreamWriter{S: s.streamAt(0), W: s.file}, spoolBuffer)
	return s, nil
}

func (s *spool) streamAt(offset int64) cipher.Stream {
	stream := cipher.NewCTR(s.key, binary.BigEndian.AppendUint64(make([]byte, 8), uint64(offset/aes.BlockSize)))
	skipped := make([]byte, offset%aes.BlockSize)
	stream.XORKeyStream(skipped, skipped)
	return stream
}

func (s *spool) add(table event.TableName, row event.Row) {
	part := s.sections[table]
	if part == nil {
		return
	}
	if part.table.EstimatedRows++; part.to == 0 {
		part.from = s.size
	}
	header := binary.AppendUvarint(binary.AppendUvarint(s.writer.AvailableBuffer(), part.number), uint64(len(row)))
	s.size += int64(len(header) + len(row))
	part.to = s.size
	_, _ = s.writer.Write(header) // finish reports a failure
	_, _ = s.writer.Write(row)
}

func (s *spool) finish(at Checkpoint) error {
	s.at = at
	if err := s.writer.Flush(); err != nil {
		return fmt.Errorf("keep the rows of a copy in the data directory: %w", err)
	}
	return nil
}

func (s *spool) Position() event.Position { return s.at.Position }

func (s *spool) State() []byte { return s.at.State }

func (s *spool) Tables() []*event.Table { return s.tables }

func (s *spool) Parts(*event.Table) int { return 1 }

func (s *spool) Read(ctx context.Context, table *event.Table, _ int, emit func([]event.Row) error) error {
	part := s.sections[table.TableName]
	if part.to == 0 {
		return nil
	}
	reader := bufio.NewReaderSize(cipher.StreamReader{S: s.streamAt(part.from), R: io.NewSectionReader(s.file, part.from, part.to-part.from)}, spoolBuffer)
	chunker := Chunker{Emit: emit}
	for ctx.Err() == nil {
		number, err := binary.ReadUvarint(reader)
		if errors.Is(err, io.EOF) {
			return chunker.Flush()
		}
		size, sizeErr := binary.ReadUvarint(reader)
		if err := errors.Join(err, sizeErr); err != nil {
			return err
		}
		if number != part.number {
			_, err = reader.Discard(int(size))
		} else {
			start := len(chunker.Buffer)
			chunker.Buffer = slices.Grow(chunker.Buffer, int(size))[:start+int(size)]
			if _, err = io.ReadFull(reader, chunker.Buffer[start:]); err == nil {
				err = chunker.EndRow()
			}
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (s *spool) Close() error {
	if s == nil || s.file == nil {
		return nil
	}
	return s.file.Close()
}
