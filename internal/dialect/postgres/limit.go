package postgres

import "time"

// LimitConnect shortens the time that each host has to accept a connection. Call it before the first.
func (s *Server) LimitConnect(limit time.Duration) {
	s.config.ConnectTimeout = min(s.config.ConnectTimeout, limit)
}
