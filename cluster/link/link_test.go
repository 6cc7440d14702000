package link

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/cluster/internal/testlog"
	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

var old, next = crypto.GenerateKey(), crypto.GenerateKey()

func serve(t *testing.T, keys *crypto.Keyring) (*Server, *testlog.Log) {
	t.Helper()
	log := testlog.New()
	s, err := Listen("127.0.0.1:0", keys, log.Logger)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	HandleCall(s, "/upper", func(_ context.Context, text string) (string, error) {
		if text == "" {
			return "", errors.New("nothing to raise")
		}
		return strings.ToUpper(text), nil
	})
	s.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		if stream, err := Accept(w, r); err == nil {
			_, _ = io.Copy(stream, stream)
		}
	})
	return s, log
}

func upper(t *testing.T, keys *crypto.Keyring, s *Server, text string) (string, error) {
	return Call[string](t.Context(), NewClient(keys), s.Address(), "/upper", text)
}

func TestCallsCarryAnswersAndFailures(t *testing.T) {
	keys := crypto.NewKeyring(old)
	s, _ := serve(t, keys)
	if answer, err := upper(t, keys, s, "a"); answer != "A" || err != nil {
		t.Errorf("%q, %v", answer, err)
	}
	if _, err := upper(t, keys, s, ""); !errors.As(err, new(*RemoteError)) || err.Error() != "nothing to raise" {
		t.Error(err)
	}
	if _, err := upper(t, keys, s, strings.Repeat("a", maxMessage)); err == nil {
		t.Error("an oversized request was answered")
	}
	if _, err := NewClient(keys).Stream(t.Context(), s.Address(), "/none"); !errors.As(err, new(*RemoteError)) {
		t.Error(err)
	}
}

func TestNeighbouringStepsOfARotationUnderstandEachOther(t *testing.T) {
	steps := []*crypto.Keyring{crypto.NewKeyring(old), crypto.NewKeyring(old, next), crypto.NewKeyring(next, old), crypto.NewKeyring(next)}
	for i, own := range steps {
		s, log := serve(t, own)
		for j, other := range steps {
			_, called := upper(t, other, s, "a")
			stream, streamed := NewClient(other).Stream(t.Context(), s.Address(), "/echo")
			if streamed == nil {
				_ = stream.Close()
			}
			// A refusal can be overtaken by the reset that follows it, so only the log must name the cause.
			if neighbours := max(i-j, j-i) <= 1; (called == nil) != neighbours || (streamed == nil) != neighbours {
				t.Errorf("step %d calls step %d: %v, %v", j, i, called, streamed)
			}
		}
		testdb.Eventually(t, "the wrong key is logged once", func() error { return counted(log, "another key", 1) })
	}
	s, _ := serve(t, steps[0])
	if _, err := upper(t, steps[3], s, "a"); !strings.Contains(fmt.Sprint(err), "different keys") {
		t.Error(err)
	}
}

func counted(log *testlog.Log, text string, want int) error {
	if got := log.Count(text); got != want {
		return fmt.Errorf("%d lines say %q", got, text)
	}
	return nil
}

func TestGarbageAndClientsWithoutAKeyAreHarmless(t *testing.T) {
	keys := crypto.NewKeyring(old)
	s, log := serve(t, keys)
	for _, garbage := range []string{"GET / HTTP/1.1\r\n\r\n", "\x16\x03\x01\xff\xff", strings.Repeat("\x00\xfe", 50_000)} {
		conn, err := net.Dial("tcp", s.Address())
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(conn, garbage)
		_, _ = io.Copy(io.Discard, conn)
		_ = conn.Close()
	}
	keyless := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	if response, err := keyless.Post("https://"+s.Address()+"/upper", "", strings.NewReader(`"a"`)); err == nil {
		t.Error("a client without a key was answered", response.Body.Close())
	}
	if _, err := upper(t, keys, s, "a"); err != nil {
		t.Error(err)
	}
	testdb.Eventually(t, "the garbage is logged once", func() error { return counted(log, "not from sqlsync", 1) })
}

func TestStreamIsDuplexAndEndsWhenSilent(t *testing.T) {
	keys := crypto.NewKeyring(old)
	s, _ := serve(t, keys)
	proxy := testdb.NewProxy(t, s.Address())
	stream, err := NewClient(keys).Stream(t.Context(), proxy.Addr, "/echo")
	if err != nil {
		t.Fatal(err)
	}
	sent := bytes.Repeat([]byte("0123456789"), 1<<20)
	go func() { _, _ = stream.Write(sent) }()
	got := make([]byte, len(sent))
	if _, err := io.ReadFull(stream, got); err != nil || !bytes.Equal(got, sent) {
		t.Fatal("the echo differs", err)
	}
	proxy.Freeze()
	if _, err := stream.Read(got); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error(err)
	}
}

func TestLinkLiesOnTheNextPort(t *testing.T) {
	for gossip, want := range map[string]string{"a:7946": "a:7947", "[::1]:1": "[::1]:2", ":9": ":10", "a": "", "a:0": "", "a:65535": "", "a:http": ""} {
		if got, err := Beside(gossip); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: %q, %v", gossip, got, err)
		}
	}
}
