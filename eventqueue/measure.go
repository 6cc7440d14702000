package eventqueue

// FreeBytes returns the room on the queue's disk.
func (q *Queue) FreeBytes() (int64, error) { return q.disk.free(q.dir) }

// SizeOfLast estimates the bytes on disk of the newest so many events.
func (q *Queue) SizeOfLast(events uint64) (bytes int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	end := q.head.Mark.Events
	for i := len(q.segments) - 1; i >= 0 && events > 0; i-- {
		s := q.segments[i]
		if s.start.Events >= end {
			continue
		}
		held := end - s.start.Events
		taken := min(events, held)
		bytes += int64(float64(s.bytes.Load()) * float64(taken) / float64(held))
		events, end = events-taken, s.start.Events
	}
	return bytes
}
