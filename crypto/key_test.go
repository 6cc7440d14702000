package crypto

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"
)

func TestKeySurvivesItsText(t *testing.T) {
	key := GenerateKey()
	parsed, err := ParseKey(" " + key.Reveal() + "\r\n")
	if err != nil || parsed.Reveal() != key.Reveal() || parsed.ID() != key.ID() || key.ID() == GenerateKey().ID() {
		t.Errorf("%v became %v, %v", key, parsed, err)
	}
}

// Members of different versions must agree on this. The value is HKDF-SHA256, computed apart.
func TestDerivationIsStable(t *testing.T) {
	if id := keyOf(make([]byte, secretSize)).ID(); id != "62d61d6b3cb8a665" {
		t.Errorf("the ID is %s", id)
	}
}

func TestBadKeyIsRefusedWithoutBeingQuoted(t *testing.T) {
	text := keyOf(bytes.Repeat([]byte("secret!!"), 4)).Reveal()
	secret := strings.TrimPrefix(text, "sqlsync-key1-")
	for bad, want := range map[string]string{
		"":                            "empty",
		secret:                        "does not start with",
		"sqlsync-key2-" + secret:      "format",
		"sqlsync-key" + secret:        "mistyped",
		text[:len(text)-1]:            "cut short",
		text + "A":                    "mistyped",
		text[:20] + "_" + text[21:]:   "mistyped",
		text[:20] + " ; " + text[20:]: "mistyped",
	} {
		_, err := ParseKey(bad)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "keygen") || strings.Contains(err.Error(), secret[:6]) {
			t.Errorf("%q: %v", bad, err)
		}
	}
}

func TestKeyNeverPrintsItsSecret(t *testing.T) {
	key := keyOf(bytes.Repeat([]byte{'z'}, secretSize))
	type holder struct {
		hidden Key
		Shown  Key
		Ring   *Keyring
	}
	var out bytes.Buffer
	for _, value := range []any{key, &key, holder{key, key, NewKeyring(key)}, NewKeyring(key), Key{}} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%x", "%q"} {
			fmt.Fprintf(&out, verb+"\n", value)
		}
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "key", value)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "key", value)
		_ = json.NewEncoder(&out).Encode(value)
	}
	for _, form := range []string{"zzzz", "7a7a7a7a", "122 122", "0x7a, 0x7a", "enp6"} {
		if strings.Contains(out.String(), form) {
			t.Errorf("the secret shows as %s in:\n%s", form, &out)
		}
	}
}

func TestKeyringUsesOneKeyAndAcceptsAll(t *testing.T) {
	old, next := GenerateKey(), GenerateKey()
	ring := NewKeyring(next, old)
	if ring.ID() != next.ID() || !ring.Accepts(old.ID()) || !ring.Accepts(next.ID()) || ring.Accepts(GenerateKey().ID()) {
		t.Error("the ring has the wrong IDs")
	}
	gossip := ring.GossipKeys()
	if !bytes.Equal(gossip[0], NewKeyring(next).GossipKeys()[0]) || bytes.Equal(gossip[0], next.secret()) || bytes.Equal(gossip[0], next.identity().Seed()) {
		t.Error("the gossip key is not derived from the key in use, for that purpose alone")
	}
}
