package source

import "github.com/sqlsync-io/sqlsync/event"

// A chunk of a copy ends at ChunkBytes or chunkRows, whichever comes first.
const (
	ChunkBytes = 2 << 20
	chunkRows  = 20_000
)

// Chunker gathers the rows of Snapshot.Read into chunks, reusing one buffer.
type Chunker struct {
	Emit func(rows []event.Row) error
	// Buffer is where the caller appends a row's values before it calls EndRow.
	Buffer event.Row
	// Held leaves the end of each chunk to Flush.
	Held bool
	ends []int
	rows []event.Row
}

// EndRow ends the row at the end of Buffer, and emits the chunk if it is full.
func (c *Chunker) EndRow() error {
	c.ends = append(c.ends, len(c.Buffer))
	if c.Held || len(c.Buffer) < ChunkBytes && len(c.ends) < chunkRows {
		return nil
	}
	return c.Flush()
}

// NearlyFull reports whether a held chunk should end at this opportunity.
func (c *Chunker) NearlyFull() bool {
	return len(c.Buffer) >= ChunkBytes*3/4 || len(c.ends) >= chunkRows*3/4
}

// Flush emits the rows that are left.
func (c *Chunker) Flush() error {
	if len(c.ends) == 0 {
		return nil
	}
	c.rows = c.rows[:0]
	start := 0
	for _, end := range c.ends {
		c.rows = append(c.rows, c.Buffer[start:end:end])
		start = end
	}
	c.Buffer, c.ends = c.Buffer[:0], c.ends[:0]
	return c.Emit(c.rows)
}
