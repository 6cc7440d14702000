package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sqlsync-io/sqlsync/listener"
	"github.com/sqlsync-io/sqlsync/listener/internal/outlet"
)

const (
	defaultStream = "SQLSYNC"
	maxPartitions = 1024
	pingInterval  = 10 * time.Second
	// maxConnectTime also bounds how long a stop waits, since connecting cannot be interrupted.
	maxConnectTime = 10 * time.Second
)

type params struct {
	URLs         []string      `yaml:"url" doc:"The servers' URLs." required:"true"`
	Subject      outlet.Route  `yaml:"subject" doc:"The template of the subjects."`
	Partitions   int           `yaml:"partitions" doc:"Spreads rows over so many subjects, by key."`
	Stream       string        `yaml:"stream" doc:"The name of the stream to create."`
	CreateStream bool          `yaml:"create_stream" doc:"Whether to create a stream if none takes the subjects."`
	Credentials  string        `yaml:"credentials" doc:"A file of NATS credentials."`
	Timeout      time.Duration `yaml:"timeout" doc:"How long the server has for an answer."`
	TLS          outlet.TLS    `yaml:",inline"`
}

var streamName = regexp.MustCompile(`^[\w-]+$`)

// server is the connection to NATS. It never reconnects by itself, since a client that does so
// sends what it had buffered after what it has lost.
type server struct {
	urls, hosts string
	options     []nats.Option
	timeout     time.Duration
	// wanted is the stream to create if none takes its subjects, or nil.
	wanted *jetstream.StreamConfig
	log    *slog.Logger

	conn   *nats.Conn
	stream jetstream.JetStream
	lost   chan struct{}
}

func newServer(given params, subjects string, p listener.Params) (*server, error) {
	urls := strings.Join(given.URLs, ",")
	hosts, badURL := hostsOf(urls)
	security, badTLS := given.TLS.Load(p.Dir)
	if err := cmp.Or(badURL, badTLS, outlet.CheckTimeout(given.Timeout)); err != nil {
		return nil, err
	}
	if given.Partitions < 0 || given.Partitions > maxPartitions {
		return nil, fmt.Errorf("params.partitions must be from 1 to %d, or left out", maxPartitions)
	}
	if !streamName.MatchString(given.Stream) {
		return nil, errors.New(`write params.stream with letters, digits, "_" and "-"`)
	}
	s := &server{urls: urls, hosts: hosts, timeout: given.Timeout, log: p.Log}
	s.options = []nats.Option{
		nats.Name("sqlsync " + p.Group + "/" + p.Name), nats.NoReconnect(), nats.PingInterval(pingInterval),
		nats.Timeout(min(given.Timeout, maxConnectTime)), nats.FlusherTimeout(given.Timeout),
		// The default prints to standard error. explain reports these errors instead.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	}
	if security != nil {
		s.options = append(s.options, nats.Secure(security))
	}
	if strings.Contains(given.Credentials, "-----") {
		return nil, errors.New("params.credentials names a file: put the credentials in one")
	} else if given.Credentials != "" {
		s.options = append(s.options, nats.UserCredentials(outlet.Path(p.Dir, given.Credentials)))
	}
	if given.Partitions > 0 {
		subjects += ".*"
	}
	if given.CreateStream {
		s.wanted = &jetstream.StreamConfig{Name: given.Stream, Subjects: []string{subjects}, Storage: jetstream.FileStorage}
	}
	return s, nil
}

// hostsOf checks a list of URLs, and returns what may be shown of it.
func hostsOf(urls string) (string, error) {
	var hosts []string
	for text := range strings.SplitSeq(urls, ",") {
		u, err := url.Parse(strings.TrimSpace(text))
		if err != nil || u.Hostname() == "" || u.Scheme != "nats" && u.Scheme != "tls" || len(u.Path) > 1 || u.RawQuery+u.Fragment != "" {
			return "", errors.New("set params.url to nats://[user:password@]host:4222 or tls://…, with special characters percent-encoded")
		}
		hosts = append(hosts, u.Host)
	}
	return strings.Join(hosts, ","), nil
}

// connect does nothing if there is a connection.
func (s *server) connect(ctx context.Context) (err error) {
	if s.conn != nil && s.conn.IsConnected() {
		return nil
	}
	s.close()
	lost := make(chan struct{})
	options := append([]nats.Option{nats.ClosedHandler(func(*nats.Conn) { close(lost) })}, s.options...)
	if s.conn, err = nats.Connect(s.urls, options...); err != nil {
		return fmt.Errorf("cannot connect: %w", err)
	}
	s.lost = lost
	if s.stream, err = jetstream.New(s.conn, jetstream.WithPublishAsyncMaxPending(maxPending)); err != nil || s.wanted == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	if err := s.ensureStream(ctx); err != nil {
		return s.explain(err)
	}
	return nil
}

func (s *server) ensureStream(ctx context.Context) error {
	subjects := s.wanted.Subjects[0]
	_, err := s.stream.StreamNameBySubject(ctx, subjects)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, nats.ErrNoResponders), errors.Is(err, jetstream.ErrJetStreamNotEnabled):
		return errors.New("JetStream does not answer: start nats-server with --jetstream")
	case !errors.Is(err, jetstream.ErrStreamNotFound):
		return fmt.Errorf("looking for a stream that takes %s: %w: if this user may only publish, set params.create_stream to false", subjects, err)
	}
	if _, err := s.stream.CreateStream(ctx, *s.wanted); err != nil {
		return fmt.Errorf("creating the stream %s for %s: %w: add these subjects to a stream, or name another in params.stream", s.wanted.Name, subjects, err)
	}
	s.log.Info("created a NATS stream with one replica, which keeps all messages until you give it limits", "stream", s.wanted.Name, "subjects", subjects)
	return nil
}

// explain adds what the server has said apart from any request, such as a lack of permission.
func (s *server) explain(err error) error {
	if cause := s.conn.LastError(); cause != nil && !errors.Is(err, cause) {
		return fmt.Errorf("%w (%w)", err, cause)
	}
	return err
}

func (s *server) close() {
	if s.conn != nil {
		s.conn.Close()
		s.conn = nil
	}
}
