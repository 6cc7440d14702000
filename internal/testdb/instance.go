package testdb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Options changes a server from the defaults, which suit a source of changes: logical decoding
// in PostgreSQL, and a row binary log with GTIDs and full metadata in MySQL and MariaDB.
type Options struct {
	// Settings are the server's own, such as "wal_level": "replica" or "gtid_mode": "OFF". For
	// MySQL and MariaDB an empty value makes a bare option, such as "skip-log-bin".
	Settings map[string]string
	// Env adds to the server's environment, such as "TZ=Asia/Kathmandu". PostgreSQL ignores TZ;
	// set "timezone" instead.
	Env []string
	// Durable keeps the engine's own flushing and buffer sizes instead of the quick ones for tests.
	Durable bool
}

// Instance is a server process with a temporary data directory and a port that it keeps across
// restarts. Its methods that start and stop it must not be called concurrently.
type Instance struct {
	plot
	Engine  Engine
	Options Options // read at every start
	DataDir string

	flavor  flavor
	process *os.Process // nil while the server is down
	exited  chan struct{}
}

// Launch makes and starts a server, which the caller must close. It dies with this process.
func Launch(engine Engine, options Options) (*Instance, error) {
	return launch(engine, options, (*Instance).fillDataDir)
}

func launch(engine Engine, options Options, fill func(s *Instance, daemon string) error) (*Instance, error) {
	s := &Instance{Engine: engine, Options: options, flavor: engine.flavor()}
	if s.flavor == nil {
		return nil, fmt.Errorf("%s has no server", engine)
	}
	daemon, err := engine.Program(s.flavor.daemon())
	if err != nil {
		return nil, err
	}
	_, crash := s.flavor.signals()
	if s.plot, err = newPlot(string(engine), crash); err != nil {
		return nil, err
	}
	s.DataDir = filepath.Join(s.dir, "data")
	if err = fill(s, daemon); err == nil {
		err = s.Start()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Start starts a server that is down, and returns once it accepts connections.
func (s *Instance) Start() error {
	if s.process != nil {
		return fmt.Errorf("%s is already running", s.Engine)
	}
	args, err := s.flavor.arguments(s)
	if err != nil {
		return err
	}
	cmd, err := s.command(s.flavor.daemon(), args...)
	if err != nil {
		return err
	}
	log, err := os.OpenFile(s.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Env = append(cmd.Env, s.Options.Env...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	s.janitor.watch(cmd.Process.Pid)
	go func() {
		_ = cmd.Wait() // the log tells more than the exit status
		s.janitor.watch(0)
		close(exited)
	}()
	if err := s.awaitReady(); err != nil {
		return errors.Join(fmt.Errorf("start %s: %w\n%s", s.Engine, err, s.Log()), s.Crash())
	}
	return nil
}

func (s *Instance) awaitReady() error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	admin, err := s.Open("")
	if err != nil {
		return err
	}
	defer admin.Close()
	for {
		if err = admin.PingContext(ctx); err == nil {
			return nil
		}
		select {
		case <-s.exited:
			return errors.New("the server exited")
		case <-ctx.Done():
			return err
		case <-time.After(pollInterval):
		}
	}
}

// Stop shuts the server down cleanly, ending its sessions.
func (s *Instance) Stop() error {
	stop, _ := s.flavor.signals()
	return s.end(stop)
}

// Crash ends the server at once, so that it must recover when it starts again.
func (s *Instance) Crash() error {
	_, crash := s.flavor.signals()
	return s.end(crash)
}

func (s *Instance) end(signal syscall.Signal) error {
	if s.process == nil {
		return nil
	}
	if err := s.process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	select {
	case <-s.exited:
		s.process = nil
		return nil
	case <-time.After(patience):
		return fmt.Errorf("%s did not stop within %s\n%s", s.Engine, patience, s.Log())
	}
}

// Close ends the server and removes its files.
func (s *Instance) Close() error {
	return errors.Join(s.Crash(), s.clear())
}

// URL returns the superuser's address of a database, as sqlsync takes it. It has no query part.
func (s *Instance) URL(database string) string { return s.url(database).String() }

func (s *Instance) url(database string) *url.URL {
	return &url.URL{Scheme: s.flavor.scheme(), User: url.UserPassword(User, Password), Host: s.Addr, Path: "/" + database}
}

// Open returns the superuser's pool for a database, or for the server's default one if it is "".
func (s *Instance) Open(database string) (*sql.DB, error) {
	return sql.Open(s.flavor.source(s, database))
}

// Log returns the end of the server's log.
func (s *Instance) Log() string {
	const limit = 8 << 10
	text, err := os.ReadFile(s.logPath())
	if err != nil {
		return err.Error()
	}
	return string(text[max(0, len(text)-limit):])
}

func (s *Instance) logPath() string { return filepath.Join(s.dir, "server.log") }
