package eventqueue

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
)

var table = &event.Table{TableName: event.TableName{Name: "t"}}

type failer interface {
	Helper()
	Fatal(args ...any)
}

func check(t failer, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func mustOpen(t *testing.T, dir string, options Options) *Queue {
	t.Helper()
	q, err := Open(dir, options)
	check(t, err)
	t.Cleanup(func() { _ = q.Close() })
	return q
}

// transaction returns the blocks of the transaction at the position, which follows the one
// before it. Each holds one event of the given size.
func transaction(position event.Position, pieces, size int) []event.Block {
	builder := event.NewBlockBuilder(position - 1)
	builder.Begin(event.Transaction{Position: position})
	var blocks []event.Block
	for piece := range pieces {
		if piece > 0 {
			blocks = append(blocks, builder.CutPiece())
		}
		if err := builder.Add(&event.Event{Op: event.OpInsert, Table: table, After: bytes.Repeat([]byte{byte(position)}, size)}); err != nil {
			panic(err)
		}
	}
	builder.Commit()
	return append(blocks, builder.Cut())
}

func stateAt(position event.Position) []byte { return fmt.Append(nil, position) }

// appendBlocks gives each block the state of its position, and ends with the given one.
func appendBlocks(ctx context.Context, q *Queue, blocks []event.Block, state []byte) error {
	var writes []Write
	for _, b := range blocks {
		writes = append(writes, Write{b, stateAt(b.Through())})
	}
	return q.Append(ctx, append(writes, Write{State: state}))
}

func appendNext(ctx context.Context, q *Queue, size int) error {
	position := q.Head().Position + 1
	return appendBlocks(ctx, q, transaction(position, 1, size), stateAt(position))
}

func fill(t *testing.T, q *Queue, transactions, size int) {
	t.Helper()
	for range transactions {
		check(t, appendNext(t.Context(), q, size))
	}
}

// drain reads up to the head or the first error.
func drain(q *Queue, after event.Position) (blocks []event.Block, err error) {
	r, err := q.Read(after)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	for {
		b, ok, err := r.Next()
		if !ok {
			return blocks, err
		}
		blocks = append(blocks, b)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func walk(dir string, visit func(path string, info fs.FileInfo)) {
	_ = filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			visit(path, info)
		}
		return nil
	})
}
