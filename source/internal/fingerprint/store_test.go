package fingerprint

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

type failer interface {
	Helper()
	Fatal(args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type model struct {
	keys   map[string]Earlier
	inPass bool
	note   string
}

func (m model) clone() model {
	m.keys = maps.Clone(m.keys)
	return m
}

func (m *model) setPass(in bool) {
	m.inPass = in
	for key, e := range m.keys {
		m.keys[key] = Earlier{Known: true, Sum: e.Sum}
	}
}

func TestStoreReturnsToItsLastSavedMark(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "")
		must(t, err)
		s, err := Open(dir, Mark{})
		must(t, err)
		defer func() { _ = s.Close() }()
		var mark Mark
		now := model{keys: map[string]Earlier{}}
		saved := now.clone()
		keys := rapid.Map(rapid.IntRange(0, 9), strconv.Itoa)
		put := func(t *rapid.T) {
			key, sum := keys.Draw(t, "key"), rapid.Uint64Range(0, 1).Draw(t, "sum")
			if was, err := s.Put([]byte(key), sum); err != nil || was != now.keys[key] {
				t.Fatalf("Put found %v, %v; want %v", was, err, now.keys[key])
			}
			now.keys[key] = Earlier{Known: true, Sum: sum, Seen: now.inPass}
		}
		t.Repeat(map[string]func(*rapid.T){
			"put": put, "put too": put,
			"delete": func(t *rapid.T) {
				key := keys.Draw(t, "key")
				if known, err := s.Delete([]byte(key)); err != nil || known != now.keys[key].Known {
					t.Fatalf("Delete gave %v, %v", known, err)
				}
				delete(now.keys, key)
			},
			"begin": func(t *rapid.T) {
				must(t, s.BeginPass())
				now.setPass(true)
			},
			"end or compact": func(t *rapid.T) {
				if !now.inPass {
					must(t, s.Compact())
					return
				}
				must(t, s.EndPass(func(key []byte) error {
					_, err := s.Delete(key)
					return err
				}))
				maps.DeleteFunc(now.keys, func(_ string, e Earlier) bool { return !e.Seen })
				now.setPass(false)
			},
			"note": func(t *rapid.T) {
				now.note = keys.Draw(t, "note")
				must(t, s.SetNote('a', []byte(now.note)))
			},
			"save": func(t *rapid.T) {
				mark, err = s.Sync()
				must(t, errors.Join(err, s.Prune()))
				saved = now.clone()
			},
			"crash before the mark is saved": func(t *rapid.T) {
				_, err = s.Sync()
				must(t, errors.Join(err, s.Close()))
				s, err = Open(dir, mark)
				must(t, err)
				now = saved.clone()
			},
			"": func(t *rapid.T) {
				for n := range 10 {
					if key := strconv.Itoa(n); s.Get([]byte(key)) != now.keys[key] {
						t.Fatalf("key %s is %v, want %v", key, s.Get([]byte(key)), now.keys[key])
					}
				}
				if s.InPass() != now.inPass || string(s.Note('a')) != now.note {
					t.Fatalf("in a pass: %v, with note %q", s.InPass(), s.Note('a'))
				}
			},
		})
	})
}

func TestStoreGrowsInTheMiddleOfAPass(t *testing.T) {
	const keys = 30_000
	dir := t.TempDir()
	s, err := Open(dir, Mark{})
	must(t, err)
	put := func(from, to int) {
		for n := from; n < to; n++ {
			_, err := s.Put([]byte(strconv.Itoa(n)), uint64(n))
			must(t, err)
		}
	}
	put(0, 1000)
	must(t, s.BeginPass())
	put(2, keys)
	mark, err := s.Sync()
	must(t, errors.Join(err, s.Close()))
	s, err = Open(dir, mark)
	must(t, err)
	defer s.Close()
	var unseen []string
	must(t, s.EndPass(func(key []byte) error {
		unseen = append(unseen, string(key))
		return nil
	}))
	if got := strings.Join(unseen, " "); got != "0 1" || s.index.live != keys || s.Get([]byte("29999")).Sum != keys-1 {
		t.Errorf("%d keys, of which these are unseen: %.50s", s.index.live, got)
	}
}

func TestOpenRefusesAnotherFile(t *testing.T) {
	for want, change := range map[string]func(content []byte) []byte{
		"is damaged":           func(content []byte) []byte { content[len(content)-1]++; return content },
		"older than the queue": func(content []byte) []byte { return content[:len(content)-1] },
		"run a newer sqlsync":  func(content []byte) []byte { content[len(magic)]++; return content },
	} {
		dir := t.TempDir()
		s, err := Open(dir, Mark{})
		must(t, err)
		_, putErr := s.Put([]byte("key"), 1)
		mark, err := s.Sync()
		must(t, errors.Join(putErr, err, s.Close()))
		content, err := os.ReadFile(filepath.Join(dir, mark.File))
		must(t, errors.Join(err, os.WriteFile(filepath.Join(dir, mark.File), change(content), 0o600)))
		if _, err = Open(dir, mark); err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, ErrLost) == strings.Contains(want, "newer") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
