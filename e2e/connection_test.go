package e2e

import (
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestHalfOpenConnectionsAreReplacedAndQuietOnesKept(t *testing.T) {
	inDirections(t, []direction{{pg, pg}, {my, my}, {ma, ma}}, func(p *pair) {
		quiet := newPair(p.T, p.Source.Engine, p.Target.Engine)
		quiet.Source.Exec(p, kvRows)
		bystander := quiet.Follow()

		sourceProxy, targetProxy := testdb.NewProxy(p, p.Source.Server.Addr), testdb.NewProxy(p, p.Target.Server.Addr)
		p.From, p.To = p.Source.URLVia(sourceProxy), p.Target.URLVia(targetProxy)
		p.Source.Exec(p, kvRows+"CREATE TABLE log (v int)")
		process := p.Follow()
		logged := bystander.Log()
		sourceProxy.Freeze()
		targetProxy.Freeze()
		p.Source.Exec(p, "INSERT INTO log VALUES (1)")
		// Nothing asks the process to look at the source: it must notice by itself.
		p.Target.Await(p, "SELECT count(*) FROM log", "1")
		process.Wait(p)
		p.Equal()

		quiet.Change("INSERT INTO kv VALUES (3, 30)")
		if since := bystander.Log()[len(logged):]; since != "" {
			p.Errorf("a sync that was only quiet for as long logged: %s", since)
		}
	})
}

func TestAnotherServerBehindTheSourcesAddressIsRefused(t *testing.T) {
	inDirections(t, []direction{{pg, li}, {my, li}, {ma, li}}, func(p *pair) {
		engine, words := p.Source.Engine, []string{"another server", "sqlsync teardown"}
		if engine == pg {
			// The test servers of one version are clones, with one system id.
			engine, words = pg14, []string{"another source", "Correct the URL"}
		}
		stranger := testdb.Start(p, engine, testdb.Options{})
		stranger.Database(p, "").Exec(p, "CREATE DATABASE "+p.Source.Name)
		stranger.Database(p, p.Source.Name).Exec(p, kv+"INSERT INTO kv VALUES (9, 9)")
		proxy := testdb.NewProxy(p, p.Source.Server.Addr)
		p.From = p.Source.URLVia(proxy)
		p.Source.Exec(p, kvRows)
		p.CatchUp()

		proxy.Redirect(stranger.Addr)
		p.Once().Expect(p, 1, words...)
		p.Equal()
		proxy.Redirect(p.Source.Server.Addr)
		p.Source.Exec(p, "INSERT INTO kv VALUES (3, 30)")
		p.CatchUp()
	})
}
