package eventqueue

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
)

func contents(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	walk(dir, func(path string, info fs.FileInfo) {
		if !info.IsDir() && info.Name() != "reserve" {
			data, err := os.ReadFile(path)
			check(t, err)
			files[path] = string(data)
		}
	})
	return files
}

func TestEncryptionIsTurnedOnRotatedAndTurnedOff(t *testing.T) {
	dir, first, second := t.TempDir(), bytes.Repeat([]byte{1}, 32), bytes.Repeat([]byte{2}, 32)
	secrets := []string{"secret row", "secret state", "secret cause", "secret bookmark", "secret_table"}
	write := func(q *Queue) {
		builder, position := event.NewBlockBuilder(q.Head().Position), q.Head().Position+1
		builder.Begin(event.Transaction{Position: position})
		check(t, builder.Add(&event.Event{Op: event.OpInsert, Table: &event.Table{TableName: event.TableName{Name: secrets[4]}}, After: []byte(secrets[0])}))
		builder.Commit()
		check(t, q.Append(t.Context(), []Write{{builder.Cut(), []byte(secrets[1])}}))
		check(t, q.Park(t.Context(), "c", position, secrets[2]), q.SetRecoveryPoint(t.Context(), "p", secrets[3]))
	}
	for round, options := range []Options{
		{},
		{Keys: [][]byte{first}, Encrypt: true},
		{Keys: [][]byte{second, first}, Encrypt: true},
		{Keys: [][]byte{second}, Encrypt: true},
		{Keys: [][]byte{second}},
		{},
	} {
		q := mustOpen(t, dir, options)
		write(q)
		check(t, q.Close())
		q = mustOpen(t, dir, options)
		for position := range event.Position(round + 1) {
			checkLetter(t, q, "c", position+1, queuedEvents(t, q, position+1))
		}
		if place, err := q.PlaceAt(1); err != nil || string(place.State) != secrets[1] {
			t.Fatalf("round %d: the state is %q: %v", round, place.State, err)
		}
		check(t, q.Close())

		files := contents(t, dir)
		for _, secret := range secrets {
			found := ""
			for path, content := range files {
				if strings.Contains(content, secret) {
					found = path
				}
			}
			if (found == "") != options.Encrypt {
				t.Errorf("round %d: %q is in %q", round, secret, found)
			}
		}
		if round != 2 {
			continue
		}
		for _, wrong := range []Options{{}, {Keys: [][]byte{first}, Encrypt: true}} {
			_, err := Open(dir, wrong)
			if refusal, ok := errors.AsType[*KeyError](err); !ok || refusal.HasKey != wrong.Encrypt || !maps.Equal(files, contents(t, dir)) {
				t.Fatalf("without its key, the queue has changed or says: %v", err)
			}
		}
	}
	if _, err := Open(dir, Options{Encrypt: true}); err == nil {
		t.Fatal("encrypted without a key")
	}
}
