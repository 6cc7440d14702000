package client

import "strconv"

// DiskPublishStore is a PublishStore in a file. A write outlasts the process once it is queued, and
// the machine once it is about to be sent. The pending writes are in memory too.
type DiskPublishStore struct {
	memory  *MemoryPublishStore
	journal *journal
}

// OpenDiskPublishStore opens or makes a store, which only one process can have open. A limit of
// zero is the default. The file must never be copied or restored: it is the publisher's identity.
func OpenDiskPublishStore(path string, limit int) (_ *DiskPublishStore, err error) {
	d := &DiskPublishStore{memory: NewMemoryPublishStore(limit)}
	if d.journal, err = openJournal(path, "publish store", d.replay, d.snapshot); err != nil {
		return nil, err
	}
	return d, nil
}

func writeRecord(w Write) record {
	return record{"write", number(w.Sequence), string(w.Op), w.Table, string(w.Row)}
}

func (d *DiskPublishStore) snapshot(write func(record)) {
	write(record{"publisher", number(d.memory.last), d.memory.publisher})
	for _, w := range d.memory.writes {
		write(writeRecord(w))
	}
}

func (d *DiskPublishStore) replay(r record) bool {
	var sequences []uint64
	for _, field := range r[1:] {
		sequence, err := strconv.ParseUint(field, 10, 64)
		if err != nil {
			break
		}
		sequences = append(sequences, sequence)
	}
	switch {
	case sequences == nil:
		return false
	case r[0] == "publisher" && len(r) == 3:
		d.memory.last, d.memory.publisher = sequences[0], r[2]
	case r[0] == "write" && len(r) == 5:
		d.memory.add(Write{Sequence: sequences[0], Op: Op(r[2]), Table: r[3], Row: []byte(r[4])})
	case r[0] == "discard":
		return d.memory.Discard(sequences[0]) == nil
	default:
		return r[0] == "erase" && d.memory.Erase(sequences...) == nil
	}
	return true
}

// Publisher implements PublishStore.
func (d *DiskPublishStore) Publisher() string { return d.memory.Publisher() }

// Last implements PublishStore. After a restart it tells an application how far it had come.
func (d *DiskPublishStore) Last() uint64 { return d.memory.Last() }

// Pending implements PublishStore.
func (d *DiskPublishStore) Pending() []Write { return d.memory.Pending() }

// Sync implements PublishStore.
func (d *DiskPublishStore) Sync() error { return d.journal.sync() }

// Append implements PublishStore.
func (d *DiskPublishStore) Append(w Write) error {
	if err := d.memory.checkRoom(w); err != nil {
		return err
	}
	if err := d.journal.append(writeRecord(w)); err != nil {
		return err
	}
	d.memory.add(w)
	return nil
}

// Discard implements PublishStore.
func (d *DiskPublishStore) Discard(through uint64) error {
	if err := d.journal.append(record{"discard", number(through)}); err != nil {
		return err
	}
	return d.memory.Discard(through)
}

// Erase implements PublishStore.
func (d *DiskPublishStore) Erase(sequences ...uint64) error {
	if len(sequences) == 0 {
		return nil
	}
	r := record{"erase"}
	for _, sequence := range sequences {
		r = append(r, number(sequence))
	}
	if err := d.journal.append(r); err != nil {
		return err
	}
	return d.memory.Erase(sequences...)
}

// Close syncs and unlocks the file. Calling it again is harmless.
func (d *DiskPublishStore) Close() error { return d.journal.close() }
