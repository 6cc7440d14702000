package dialect

import "time"

// Transport is how a connection's traffic is protected.
type Transport struct {
	// Host is the server's name or address, or "" for a Unix socket.
	Host string
	// Verified is set if the server's certificate was checked.
	Encrypted, Verified bool
	// Expires is when the server's certificate does, if that is known.
	Expires time.Time
}
