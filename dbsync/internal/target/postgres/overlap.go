package postgres

// The first piece of a long list of rows is small, so that the server starts early. Pieces then
// grow about as much as encoding is faster than the server, which keeps round trips few.
const (
	firstPiece  = 2048
	pieceGrowth = 3
)

// overlapped sends a list of rows in pieces, and encodes each while the server works on the one
// before. encode appends to the buffer that it is given, and returns that with its statement.
func overlapped[S any](s *session, rows int, encode func(buffer []byte, from, to int) ([]byte, S), send func(S) error) error {
	var statement S
	size := firstPiece
	next := func(from int) (to int) {
		if to = from + size; rows-to < size {
			to = rows
		}
		size *= pieceGrowth
		var buffer []byte
		buffer, statement = encode(s.buffers[0][:0], from, to)
		if cap(buffer) > 16<<20 { // a rare huge row should not pin its memory
			buffer = nil
		}
		s.buffers[0], s.buffers[1] = s.buffers[1], buffer
		return to
	}
	for done := next(0); done < rows; {
		current, encoded := statement, make(chan int)
		go func() { encoded <- next(done) }()
		err := send(current)
		if done = <-encoded; err != nil {
			return err
		}
	}
	return send(statement)
}
