package arbiter

import "time"

// SetTimeout lets a test that expects answers outlast a busy machine.
func (a *Arbiter) SetTimeout(timeout time.Duration) { a.timeout = timeout }
