package config

// Mode says how far a node runs.
type Mode int

// The modes.
const (
	// Follow runs until it is stopped, or nothing is left alive.
	Follow Mode = iota
	// Once ends when all that was committed before its start is delivered.
	Once
	// CopyOnly copies the tables, and leaves nothing on the source or in the data directory.
	CopyOnly
)
