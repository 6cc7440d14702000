package testdb

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
)

// Server is an [Instance] whose failures fail a test.
type Server struct{ *Instance }

// Start gives the test a server of its own, and removes it when the test ends.
func Start(t testing.TB, engine Engine, options Options) *Server {
	t.Helper()
	return start(t, engine, options, (*Instance).fillDataDir)
}

func start(t testing.TB, engine Engine, options Options, fill func(s *Instance, daemon string) error) *Server {
	t.Helper()
	instance, err := launch(engine, options, fill)
	Must(t, err)
	t.Cleanup(func() { Must(t, instance.Close()) })
	return &Server{instance}
}

// Start starts the server again on the same port, with its current Options.
func (s *Server) Start(t testing.TB) {
	t.Helper()
	Must(t, s.Instance.Start())
}

// Stop shuts the server down cleanly.
func (s *Server) Stop(t testing.TB) {
	t.Helper()
	Must(t, s.Instance.Stop())
}

// Crash ends the server with no shutdown.
func (s *Server) Crash(t testing.TB) {
	t.Helper()
	Must(t, s.Instance.Crash())
}

// Restart stops the server cleanly and starts it again.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	s.Stop(t)
	s.Start(t)
}

// Program returns the path of a program that comes with the server, such as pgbench.
func (s *Server) Program(t testing.TB, name string) string {
	t.Helper()
	path, err := s.Engine.Program(name)
	Must(t, err)
	return path
}

// shared holds, for each Engine, the function that starts its shared server once.
var shared = map[Engine]func() (*Instance, error){}

// launched lists the shared servers that have started.
var launched struct {
	sync.Mutex
	instances []*Instance
}

func init() {
	for _, engine := range []Engine{Postgres, OldestPostgres, MySQL, MariaDB} {
		shared[engine] = sync.OnceValues(func() (*Instance, error) {
			instance, err := Launch(engine, Options{})
			if err == nil {
				launched.Lock()
				defer launched.Unlock()
				launched.instances = append(launched.instances, instance)
			}
			return instance, err
		})
	}
}

// Main runs a package's tests, removes the shared servers and exits. Call it from TestMain.
func Main(m interface{ Run() int }) {
	code := m.Run()
	launched.Lock()
	for _, instance := range launched.instances {
		if err := instance.Close(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// Must fails the test on an error, but skips it for a missing program unless SQLSYNC_TEST_REQUIRE=1.
func Must(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrNotInstalled) && os.Getenv("SQLSYNC_TEST_REQUIRE") != "1" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}
