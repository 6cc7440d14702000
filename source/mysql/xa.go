package mysql

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/binlog"
)

// preparedSet holds XA transactions between their two phases. The log has their rows at the
// first, and their fate at the second.
type preparedSet struct {
	byXID map[string]*transaction
	bytes int
}

// keep copies a transaction. Past the limit of memory, only its place is kept.
func (p *preparedSet) keep(txn *transaction) {
	kept := *txn
	kept.last, kept.savepoints = nil, nil
	if kept.letGo = kept.letGo || len(kept.held) > 0 && p.bytes+kept.size() > maxHeldBytes; kept.letGo {
		kept.held, kept.arena = nil, nil
	} else {
		kept.held, kept.arena = nil, make([]byte, 0, len(txn.arena))
		for i := range txn.held {
			kept.length = txn.held[i].number
			kept.hold(&txn.held[i].Event)
		}
		kept.length = txn.length
	}
	if p.take(kept.xid); p.byXID == nil {
		p.byXID = map[string]*transaction{}
	}
	p.byXID[kept.xid], p.bytes = &kept, p.bytes+kept.size()
}

// take removes a transaction and returns it, or nil.
func (p *preparedSet) take(xid string) *transaction {
	txn := p.byXID[xid]
	if txn != nil {
		delete(p.byXID, xid)
		p.bytes -= txn.size()
	}
	return txn
}

// deliverPrepared delivers, at the position of an XA COMMIT, the rows that it commits.
func (s *stream) deliverPrepared(ctx context.Context, commit *transaction) error {
	if s.prepared.byXID[commit.xid] == nil {
		if err := s.findPrepared(ctx, commit); err != nil {
			return err
		}
	}
	if txn := s.prepared.take(commit.xid); txn != nil {
		return s.deliver(ctx, txn)
	}
	return s.reportAll("may have been changed by the XA transaction " + commit.xid + ", whose rows were purged from the binary log before it committed")
}

// findPrepared searches the log backwards, a file at a time, for a first phase that lies before
// the stream's start. It keeps the others that it meets, to save searching for them too.
func (s *stream) findPrepared(ctx context.Context, commit *transaction) error {
	files, err := connected(ctx, s.connector, func(conn *mysql.Conn) ([]string, error) { return logFiles(ctx, conn) })
	if err != nil {
		return err
	}
	settled := map[string]bool{} // by later files, without a first phase there
	for _, file := range slices.Backward(files[:slices.Index(files, commit.file)+1]) {
		var open preparedSet
		err := withDump(ctx, s.endpoint, file, binlog.FirstOffset, func(log *binlog.Reader) error {
			reading := assembler{log: log, maps: &s.maps, between: func(*binlog.Event) error { return nil }}
			for {
				txn, err := reading.next()
				switch {
				case err != nil:
					return err
				case txn.file != file, file == commit.file && txn.start >= commit.start:
					return nil
				case txn.ending == prepares:
					open.keep(txn)
				case txn.ending != commits && open.take(txn.xid) == nil:
					settled[txn.xid] = true
				}
			}
		})
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		for xid, txn := range open.byXID {
			if s.prepared.byXID[xid] == nil && (xid == commit.xid || !settled[xid]) {
				s.prepared.keep(txn)
			}
		}
		if s.prepared.byXID[commit.xid] != nil {
			break
		}
	}
	return nil
}
