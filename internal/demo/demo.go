// Package demo shows sqlsync at work with no servers: a busy SQLite shop is replicated by a child
// process, which is killed and started again, and then both sides are compared.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sqlsync-io/sqlsync/connection"
)

const (
	shopFile    = "shop.db"
	replicaFile = "replica.db"
	// servedPause slows the shop while it is served, so that it can run for hours.
	servedPause = 50 * time.Millisecond
)

// Options steer a demo.
type Options struct {
	Out io.Writer
	// HTTP is where the child serves its status; Token is what the environment makes it ask for.
	HTTP, Token string
	// Serve keeps the shop and the child running until the context ends.
	Serve bool
}

type demo struct {
	Options
	dir   string
	shop  *shop
	child *child
}

// Run plays the demo in a temporary folder. It returns nil only if both sides ended equal.
func Run(ctx context.Context, options Options) (err error) {
	d := &demo{Options: options}
	if d.dir, err = os.MkdirTemp("", "sqlsync-demo-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(d.dir)) }()
	if d.shop, err = openShop(filepath.Join(d.dir, shopFile)); err != nil {
		return err
	}
	defer func() {
		d.child.kill()
		err = errors.Join(err, d.shop.db.Close())
	}()
	if err := d.play(ctx); ctx.Err() != nil {
		return errors.New("the demo was interrupted")
	} else if err != nil || !d.Serve {
		return err
	}
	return d.serve(ctx)
}

func (d *demo) say(format string, args ...any) {
	_, _ = fmt.Fprintf(d.Out, format+"\n", args...) // the exit code tells the outcome
}

func (d *demo) play(ctx context.Context) error {
	d.say("1. A SQLite shop takes orders, payments and cancellations without pause.")
	err := d.shop.tradeDuring(ctx, d.survive)
	if err == nil {
		err = d.child.catchUp(ctx)
	}
	if err != nil {
		return err
	}
	d.say("5. The shop closes after %s transactions. Comparing every row:\n", humanize.Comma(d.shop.transactions.Load()))
	replica, err := openDatabase(filepath.Join(d.dir, replicaFile))
	if err != nil {
		return err
	}
	defer replica.Close()
	for _, table := range shopTables {
		rows, err := compare(ctx, d.shop.db, replica, table)
		if err != nil {
			return err
		}
		d.say("   %-12s %6s rows  equal", table, humanize.Comma(rows))
	}
	d.say("\nBoth sides are equal: no row was lost or doubled.")
	return nil
}

// survive is the part of the story in which the shop trades.
func (d *demo) survive(ctx context.Context) (err error) {
	d.say("2. sqlsync sync sqlite:%s sqlite:%s copies it, and follows.", shopFile, replicaFile)
	if d.child, err = d.startChild(ctx); err != nil {
		return err
	}
	if err := d.child.catchUp(ctx); err != nil {
		return err
	}
	if err := d.shop.await(ctx); err != nil {
		return err
	}
	if d.child.exited.Err() != nil {
		return context.Cause(d.child.exited)
	}
	d.child.kill()
	killedAt := d.shop.transactions.Load()
	d.say("3. sqlsync is killed (SIGKILL) under load. The shop goes on.")
	if err := d.shop.await(ctx); err != nil {
		return err
	}
	d.say("4. sqlsync starts again, %d transactions later, and catches up.", d.shop.transactions.Load()-killedAt)
	if d.child, err = d.startChild(ctx); err != nil {
		return err
	}
	return d.shop.await(ctx)
}

func (d *demo) serve(ctx context.Context) error {
	d.say("\nThe shop trades on in %s until Ctrl-C. Try:\n", d.dir)
	d.say("   the dashboard, at http://%[1]s/\n   sqlsync status --watch --addr %[1]s", d.child.client.Addr)
	var err error
	for err == nil && connection.Sleep(d.child.exited, servedPause) == nil {
		err = d.shop.trade(ctx)
	}
	if ctx.Err() != nil {
		return nil
	}
	return errors.Join(err, context.Cause(d.child.exited))
}
