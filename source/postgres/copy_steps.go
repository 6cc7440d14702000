package postgres

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/source"
)

// Printing each row's place costs the server a fifth more. So a large heap is read in steps of a few
// blocks, and chunks end where steps do, unless its rows are so much larger than their blocks that
// a step would not fit in memory.

const (
	trialBlocks     = 4
	stepBlocks      = 96
	stepsPerRequest = 32
	// mostBytesPerBlock is four times the usual size of one.
	mostBytesPerBlock = 32 << 10
	// packedChunkBytes is large, since packed rows take no memory but their own, and each chunk costs
	// the target a few milliseconds.
	packedChunkBytes = 6 << 20
	packedChunkRows  = 64_000
)

// The line that ends a step is not one that COPY's text format can give.
const (
	stepEndSQL = `;COPY (SELECT E'\\M') TO STDOUT (FORMAT csv);`
	stepEnd    = "\\M\n"
)

// stepper reads a span in steps.
type stepper struct {
	copyParser
	// rest is what follows the rows that have been parsed, and ends where the requested steps do.
	rest blockSpan
	ends []int64
	// bytes counts those of the current step. If they are too many, the request's other rows are passed over.
	bytes    int64
	tooLarge bool
	// rows counts those of the current chunk.
	rows int
}

// stepChunkers keeps their buffers from one span for the next.
var stepChunkers = sync.Pool{New: func() any { return &source.Chunker{Held: true} }}

// read returns what it has left of the span.
func (s *stepper) read(ctx context.Context, conn *pgconn.PgConn, table *event.Table, from string, emit func([]event.Row, string) error) (blockSpan, error) {
	span, emitted, end := s.rest, s.rest, stepEndSQL
	s.chunker = *stepChunkers.Get().(*source.Chunker)
	if s.packed {
		end = ";" // that format has an end of its own
		s.chunker.Buffer = slices.Grow(s.chunker.Buffer, packedChunkBytes+packedChunkBytes/4)
	}
	s.chunker.Emit = func(rows []event.Row) error {
		emitted, s.rows = s.rest, 0
		return emit(rows, emitted.String())
	}
	for steps, blocks := 1, int64(trialBlocks); s.rest.Block < span.Before; steps, blocks = stepsPerRequest, stepBlocks {
		var request strings.Builder
		for step := s.rest; len(s.ends) < steps && step.Block < span.Before; step.Block, step.Item = step.Before, 0 {
			step.Before = min(step.Block+blocks, span.Before)
			request.WriteString(s.statement(table, from+step.condition()) + end)
			s.ends = append(s.ends, step.Before)
		}
		if err := s.run(ctx, conn, table, s, request.String()); err != nil || s.tooLarge {
			return emitted, err
		}
	}
	err := s.chunker.Flush()
	emptied := s.chunker
	emptied.Emit = nil
	stepChunkers.Put(&emptied)
	return s.rest, err
}

func (s *stepper) full() bool {
	if s.packed {
		return len(s.chunker.Buffer) >= packedChunkBytes || s.rows >= packedChunkRows
	}
	return s.chunker.NearlyFull()
}

func (s *stepper) Write(line []byte) (int, error) {
	switch {
	case len(s.ends) == 0:
		return 0, errMalformed
	case s.tooLarge:
	case string(line) != stepEnd && !endsPacked(line):
		s.bytes, s.rows = s.bytes+int64(len(line)), s.rows+1
		if s.tooLarge = s.bytes > (s.ends[0]-s.rest.Block)*mostBytesPerBlock; !s.tooLarge {
			return s.copyParser.Write(line)
		}
	default:
		s.rest.Block, s.rest.Item, s.ends, s.bytes = s.ends[0], 0, s.ends[1:], 0
		if s.full() {
			s.refused = s.chunker.Flush()
		}
	}
	return len(line), s.refused
}
