package binlog

import (
	"bufio"
	"fmt"
	"hash"
	"hash/crc32"
	"io"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/klauspost/compress/zstd"
)

// payload is a transaction that MySQL compressed. It is inflated as it arrives, an event at a time.
type payload struct {
	left       int64 // inflated bytes
	events     io.Reader
	compressed *bufio.Reader
	sum        hash.Hash32
	inflater   *zstd.Decoder
}

func (r *Reader) openPayload(size int) (err error) {
	p := &r.payload
	if p.inflater == nil {
		// With a concurrency of one, the decoder starts no goroutine and needs no closing.
		if p.inflater, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)); err != nil {
			return err
		}
		p.compressed, p.sum = bufio.NewReader(nil), crc32.NewIEEE()
	}
	if r.checksummed {
		size -= crc32.Size
	}
	r.event.Sum = 0
	p.sum.Reset()
	p.sum.Write(r.header[:])
	p.compressed.Reset(io.TeeReader(io.LimitReader(&r.message, int64(size)), p.sum))

	const longestHeader = 64
	header, err := p.compressed.Peek(min(size, longestHeader))
	if err != nil {
		return err
	}
	var fields [replication.OTW_PAYLOAD_UNCOMPRESSED_SIZE_FIELD + 1]uint64
	at := 0
	err = guard(func() error {
		for ; header[at] != replication.OTW_PAYLOAD_HEADER_END_MARK; at += 2 + int(header[at+1]) {
			if int(header[at]) < len(fields) {
				fields[header[at]], _, _ = mysql.LengthEncodedInt(header[at+2:])
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if _, err := p.compressed.Discard(at + 1); err != nil {
		return err
	}
	switch method := fields[replication.OTW_PAYLOAD_COMPRESSION_TYPE_FIELD]; method {
	case replication.ZSTD:
		p.events, p.left = p.inflater, int64(fields[replication.OTW_PAYLOAD_UNCOMPRESSED_SIZE_FIELD])
		if err := p.inflater.Reset(p.compressed); err != nil {
			return err
		}
	case replication.NONE:
		p.events, p.left = p.compressed, int64(fields[replication.OTW_PAYLOAD_SIZE_FIELD])
	default:
		return fmt.Errorf("%w: it is compressed by the unknown method %d", ErrCorrupt, method)
	}
	return r.readCompressed()
}

// readCompressed reads one event of a payload. The last one, which commits, is checked.
func (r *Reader) readCompressed() error {
	p := &r.payload
	size, err := r.readHeader(p.events)
	if err != nil {
		return err
	}
	if p.left -= int64(len(r.header) + size); p.left < 0 {
		return ErrCorrupt
	}
	if err := r.readBody(p.events, size); err != nil || p.left > 0 {
		return err
	}
	if _, err := p.compressed.WriteTo(io.Discard); err != nil {
		return err
	}
	trailer, err := io.ReadAll(&r.message)
	if err != nil {
		return err
	}
	r.event.Sum = p.sum.Sum32()
	return r.verify(trailer)
}
