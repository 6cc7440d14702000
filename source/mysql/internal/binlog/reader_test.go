package binlog

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

// sent returns the packet of an event that ends at the given offset.
func sent(kind replication.EventType, end uint64) []byte {
	e := framed(kind, make([]byte, 100-replication.EventHeaderSize))
	binary.LittleEndian.PutUint32(e[13:], uint32(end))
	binary.LittleEndian.PutUint32(e[96:], crc32.ChecksumIEEE(e[:96]))
	return append([]byte{101, 0, 0, 0, mysql.OK_HEADER}, e...)
}

func readerOf(offset uint64, packets ...[]byte) *Reader {
	r := &Reader{socket: &socket{}, offset: offset, checksummed: true}
	r.message.in = bufio.NewReader(bytes.NewReader(bytes.Join(packets, nil)))
	return r
}

func TestOffsetsRisePastFourGiB(t *testing.T) {
	const wrap = 1 << 32
	var packets [][]byte
	for end := uint64(wrap - 100); end <= wrap+200; end += 100 {
		packets = append(packets, sent(replication.XID_EVENT, end), sent(replication.HEARTBEAT_EVENT, 5))
	}
	for _, resumeAt := range []uint64{wrap - 200, wrap + 100} {
		r := readerOf(wrap-200, packets...)
		r.skipUntil = resumeAt
		at := resumeAt
		for e, err := r.Next(); !errors.Is(err, io.EOF); e, err = r.Next() {
			if err != nil {
				t.Fatal(err)
			}
			if e.Class() == Commit {
				if e.Start != at || e.End != at+100 {
					t.Fatalf("after %d came an event from %d to %d", at, e.Start, e.End)
				}
				at = e.End
			}
		}
		if at != wrap+200 {
			t.Errorf("reading ended at %d", at)
		}
	}
}

func TestDamageIsNoticed(t *testing.T) {
	packet := sent(replication.XID_EVENT, 104)
	packet[50]++
	if _, err := readerOf(FirstOffset, packet).Next(); err == nil {
		t.Error("a wrong checksum passed")
	}
	var rows Rows
	short := &Event{Type: replication.WRITE_ROWS_EVENTv1, Body: append(make([]byte, numberAndFlags), 1, 1, 0, 7)}
	if err := rows.Reset(short, []Column{{storage: mysql.MYSQL_TYPE_LONG, size: 4}}); err != nil {
		t.Fatal(err)
	}
	if err := rows.Next(); !errors.Is(err, ErrCorrupt) {
		t.Errorf("a row that is cut short gave %v", err)
	}
}

func TestUnknownEventsAreInertOnlyIfMarked(t *testing.T) {
	if (&Event{Type: 99}).Class() != Unknown || (&Event{Type: 99, Flags: replication.LOG_EVENT_IGNORABLE_F}).Class() != Inert {
		t.Error("an unknown event is misjudged")
	}
}
