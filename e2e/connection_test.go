package e2e

import (
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestHalfOpenConnectionsAreReplacedAndQuietOnesKept(t *testing.T) {
	inDirections(t, []direction{{pg, pg}, {my, my}, {ma, ma}}, func(p *pair) {
		quiet := newPair(p.T, p.source.Engine, p.target.Engine)
		quiet.source.Exec(p, kvRows)
		bystander := quiet.follow()

		sourceProxy, targetProxy := testdb.NewProxy(p, p.source.Server.Addr), testdb.NewProxy(p, p.target.Server.Addr)
		p.from, p.to = p.source.URLVia(sourceProxy), p.target.URLVia(targetProxy)
		p.source.Exec(p, kvRows+"CREATE TABLE log (v int)")
		process := p.follow()
		logged := bystander.Log()
		sourceProxy.Freeze()
		targetProxy.Freeze()
		p.source.Exec(p, "INSERT INTO log VALUES (1)")
		// Nothing asks the process to look at the source: it must notice by itself.
		awaitValue(p.T, p.target, "SELECT count(*) FROM log", "1")
		process.Wait(p)
		p.equal()

		quiet.apply(bystander, "INSERT INTO kv VALUES (3, 30)")
		if since := bystander.Log()[len(logged):]; since != "" {
			p.Errorf("a sync that was only quiet for as long logged: %s", since)
		}
	})
}

func TestAnotherServerBehindTheSourcesAddressIsRefused(t *testing.T) {
	inDirections(t, []direction{{pg, li}, {my, li}, {ma, li}}, func(p *pair) {
		engine, words := p.source.Engine, []string{"another server", "sqlsync teardown"}
		if engine == pg {
			// The test servers of one version are clones, with one system id.
			engine, words = pg14, []string{"another source", "Correct the URL"}
		}
		stranger := testdb.Start(p, engine, testdb.Options{})
		stranger.Database(p, "").Exec(p, "CREATE DATABASE "+p.source.Name)
		stranger.Database(p, p.source.Name).Exec(p, kv+"INSERT INTO kv VALUES (9, 9)")
		proxy := testdb.NewProxy(p, p.source.Server.Addr)
		p.from = p.source.URLVia(proxy)
		p.source.Exec(p, kvRows)
		p.catchUp()

		proxy.Redirect(stranger.Addr)
		p.once().Expect(p, 1, words...)
		p.equal()
		proxy.Redirect(p.source.Server.Addr)
		p.source.Exec(p, "INSERT INTO kv VALUES (3, 30)")
		p.catchUp()
	})
}
