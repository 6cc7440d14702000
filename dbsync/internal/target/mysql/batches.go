package mysql

import "github.com/sqlsync-io/sqlsync/event"

// Limits of one statement. Larger ones are no faster.
const (
	statementSize = 1 << 20
	listRows      = 2000 // where the server handles each row once
	branchRows    = 100  // where it tries the rows in turn, as in CASE and OR
)

// inBatches calls write for each run of rows that fits a statement. The lists are equally long,
// and each of them adds to the statement's size.
func (s *session) inBatches(t *table, maxRows int, write func(from, to int) error, lists ...[]event.Row) error {
	// Escaping can double a value, and a statement can hold it up to three times.
	const growth, syntax = 6, 96
	overhead := 0
	for _, name := range t.names {
		overhead += 2*len(name) + syntax
	}
	for from, count := 0, len(lists[0]); from < count; {
		to, data := from, 0
		for ; to < min(count, from+maxRows); to++ {
			for _, rows := range lists {
				data += len(rows[to])
			}
			if to > from && (data > statementSize || growth*data+(to-from+1)*overhead > s.MaxPacket/2) {
				break
			}
		}
		if err := write(from, to); err != nil {
			return err
		}
		from = to
	}
	return nil
}
