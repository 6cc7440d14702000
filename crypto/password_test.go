package crypto

import (
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestPasswordsRoundTrip(t *testing.T) {
	keys := NewKeyring(GenerateKey())
	rapid.Check(t, func(t *rapid.T) {
		password := string(rapid.SliceOf(rapid.Byte()).Draw(t, "password"))
		text := keys.Encrypt(password)
		if got, err := keys.Decrypt(text); err != nil || got != password {
			t.Fatalf("got %q, %v", got, err)
		}
		if body := strings.TrimPrefix(text, EncryptedPrefix); url.QueryEscape(body) != body || text == keys.Encrypt(password) {
			t.Fatalf("%s needs escapes, or is the same each time", text)
		}
		at := rapid.IntRange(len(EncryptedPrefix), len(text)-1).Draw(t, "at")
		for _, damaged := range []string{text[:at], text[:at] + string(text[at]^1) + text[at+1:]} {
			if got, err := keys.Decrypt(damaged); err == nil {
				t.Fatalf("%s gave %q", damaged, got)
			}
		}
	})
}

func TestWhichKeyDecrypts(t *testing.T) {
	old, fresh := GenerateKey(), GenerateKey()
	text := NewKeyring(old).Encrypt("hunter2")
	var none *Keyring
	if got, err := NewKeyring(fresh, old).Decrypt(text); got != "hunter2" {
		t.Errorf("an accepted key gave %q, %v", got, err)
	}
	if _, err := NewKeyring(fresh).Decrypt(text); !errors.Is(err, ErrWrongKey) || !strings.Contains(err.Error(), old.ID()[:8]) {
		t.Errorf("another key: %v", err)
	}
	if _, err := none.Decrypt(text); !errors.Is(err, ErrNoKey) {
		t.Errorf("no key: %v", err)
	}
	if _, err := none.Decrypt("enc:hunter2"); !errors.Is(err, ErrDamaged) {
		t.Errorf("a password that was never encrypted: %v", err)
	}
	if got, err := none.Decrypt("plain"); got != "plain" {
		t.Errorf("plain text gave %q, %v", got, err)
	}
}

func TestLoadKeyring(t *testing.T) {
	a, b := GenerateKey(), GenerateKey()
	t.Setenv(KeyVariable, "")
	if keys, err := LoadKeyring(""); keys != nil || err != nil {
		t.Errorf("without a key: %v, %v", keys, err)
	}
	t.Setenv(KeyVariable, a.Reveal()+", "+b.Reveal())
	if keys, err := LoadKeyring(""); !keys.Equal(NewKeyring(a, b)) {
		t.Errorf("from the environment: %v, %v", keys.IDs(), err)
	}
	file := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(file, []byte("\uFEFF"+b.Reveal()+"\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if keys, err := LoadKeyring(file); !keys.Equal(NewKeyring(b)) {
		t.Errorf("from a file: %v, %v", keys.IDs(), err)
	}
	if _, err := LoadKeyring(filepath.Dir(file)); err == nil || !strings.Contains(err.Error(), "is a directory") {
		t.Errorf("from a folder: %v", err)
	}
}
