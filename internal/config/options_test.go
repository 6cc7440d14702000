package config

import (
	"errors"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/internal/dispatch"
	"github.com/sqlsync-io/sqlsync/internal/view"
)

const everyOption = minimal + `        batch_size: 500
        batch_interval: 2s
        conflate: true
        manual_start: true
        alert_threshold: 5m
        on_error: dead_letter
        error_tries: 4
        snapshot: never
        tables:
          - customers
          - name: orders
            where: status == "paid"
            exclude: [card_number]
            mask: {email: hash}
            rename: paid_orders
            rename_columns: {total: amount}
    max_source_lag: 1GiB
    retention: 7d
    subscribers:
      tables: [{name: items, columns: [id]}]
`

func TestEveryOption(t *testing.T) {
	cfg, _ := mustLoad(t, everyOption)
	g, l := cfg.Groups[0], cfg.Groups[0].Listeners[0]
	expect(t, "options", l.Options, dispatch.Options{
		BatchSize: 500, BatchInterval: 2 * time.Second, Conflate: true, NoSnapshot: true, AlertThreshold: 5 * time.Minute, DeadLetter: true, ErrorTries: 4,
	})
	expect(t, "manual_start", l.ManualStart, true)
	expect(t, "table options", l.Rules[1].Options, view.Options{
		Where: `status == "paid"`, Exclude: []string{"card_number"}, Mask: map[string]view.Mask{"email": view.Hash},
		Rename: "paid_orders", RenameColumns: map[string]string{"total": "amount"},
	})
	expect(t, "limits", []int64{g.MaxSourceLag, int64(g.Retention)}, []int64{1 << 30, int64(7 * 24 * time.Hour)})
	expect(t, "subscribers' columns", g.Subscribers[0].Columns, []string{"id"})
	expect(t, "captured tables", len(g.Tables()), 3)
	expect(t, "line of a subscribers' table", g.PlaceOfTable("items").Line, 26)
}

func TestSubscribersNeedNoListener(t *testing.T) {
	cfg, err := File{Path: "embedded.yaml", Text: []byte("groups: {g: {source: 'sqlite:x', subscribers: {tables: [a]}}}")}.Load()
	if err != nil || len(cfg.Groups[0].Tables()) != 1 {
		t.Fatal(err)
	}
}

func TestMistakesInOptions(t *testing.T) {
	t.Setenv(crypto.KeyVariable, "")
	const table = minimal + "        tables:\n          - name: orders\n            "
	for _, c := range []struct{ text, want string }{
		{minimal + "        batch_sise: 5", `:7: unknown key "batch_sise" in replica: did you mean "batch_size"?`},
		{minimal + "        batch_size:\u00a05", ":7: this line has a no-break space"},
		{minimal + "        batch_size: 0", ":7: batch_size is a number of events from 1 to"},
		{minimal + "        batch_interval: 5", ":7: batch_interval: write a duration with its unit"},
		{minimal + "        batch_interval: 2h", ":7: batch_interval may be at most"},
		{minimal + "        on_error: dead-letter", `:7: on_error: unknown value "dead-letter": did you mean "dead_letter"?`},
		{minimal + "        error_tries: 0", ":7: error_tries is a number from 1"},
		{minimal + "        snapshot: false", `:7: snapshot: unknown value "false": the nearest valid name is`},
		{minimal + "        tables: [{where: a > 1}]", ":7: this entry of tables has no name"},
		{table + "exclude: [a]\n            where: status ==", ":10: "},
		{table + "where:", ":9: where is empty"},
		{table + "columns: []", ":9: columns is empty"},
		{table + "mask: {email: hsah}", ":9: "},
		{table + "mask: [email]", ":9: mask must be a map"},
		{table + "exlude: [a]", `:9: unknown key "exlude" in tables: did you mean "exclude"?`},
		{table + "rename: x\n          - {name: items, rename: x}\n          - other", ":10: "},
		{minimal + "    max_source_lag: 30m", ":7: max_source_lag is a size of log, not a time"},
		{minimal + "    retention: -1h", ":7: retention: write a duration"},
		{minimal + "    subscribers: {}", ":7: subscribers has no tables"},
		{minimal + "node: {encrypt_queue: true}", ":7: encrypt_queue needs a key"},
		{minimal + "node: {http_cert: cert.pem}", ":7: http_cert needs http_key"},
		{minimal + "node: {http_cert: cert.pem, http_key: key.pem}", ":7: http_cert and http_key must be PEM files"},
		{minimal + "node: {http_advertise: 'http://u:hunter2@a:1'}", ":7: http_advertise: write http://HOST:PORT"},
		{minimal + "        params: {password: 'enc:hunter2'}", ":7: password: the encrypted password is cut short"},
	} {
		_, _, err := load(t, c.text)
		if _, placed := errors.AsType[*Error](err); !placed || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q:\n got %v\nwant %s", strings.TrimPrefix(c.text, minimal), err, c.want)
		}
	}
}

func useNewKey(t *testing.T) *crypto.Keyring {
	key := crypto.GenerateKey()
	t.Setenv(crypto.KeyVariable, key.Reveal())
	return crypto.NewKeyring(key)
}

func TestEncryptedPasswords(t *testing.T) {
	const password, escaped = "p@ss/ w+rd:#%é", "p%40ss%2F%20w%2Brd%3A%23%25%C3%A9"
	keys := useNewKey(t)
	sealed := keys.Encrypt(password)
	for text, want := range map[string]string{
		sealed:                              password,
		"mysql://u:" + sealed + "@a,b:1/db": "mysql://u:" + escaped + "@a,b:1/db",
		"postgres://u@corp:" + url.QueryEscape(sealed) + "@h":  "postgres://u@corp:" + escaped + "@h",
		"postgres://h?password=" + sealed + "&a=b":             "postgres://h?password=" + escaped + "&a=b",
		"nats://u:" + sealed + "@a, nats://u:" + sealed + "@b": "nats://u:" + escaped + "@a, nats://u:" + escaped + "@b",
		"postgres://enc:plain@enc:5432/enc":                    "postgres://enc:plain@enc:5432/enc",
	} {
		if got, err := reveal(keys, text); got != want {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}

	inParams := minimal + "        params: {password: '" + sealed + "', command: [a, '" + sealed + "'], extra: {h: '" + sealed + "'}}\n"
	inSource := strings.Replace(inParams, "hunter2", sealed, 1) + "    arbiter: mysql://u:" + sealed + "@h/db\n"
	cfg, params := mustLoad(t, inSource)
	expect(t, "parameters", []any{params.Password, params.Command[1], params.Extra["h"]}, []any{password, password, password})
	expect(t, "URLs", []string{cfg.Groups[0].Source, cfg.Groups[0].Arbiter}, []string{"postgres://app:" + escaped + "@db/shop", "mysql://u:" + escaped + "@h/db"})

	inFile := "cluster: {bind: 'a:1', key: '${RIGHT_KEY}'}\n" + inParams
	t.Setenv("RIGHT_KEY", os.Getenv(crypto.KeyVariable))
	useNewKey(t)
	if cfg, _, err := load(t, inParams); cfg == nil || !errors.Is(err, crypto.ErrWrongKey) || !strings.Contains(err.Error(), ":7: password: wrong key") {
		t.Errorf("a wrong key must fail the listener alone: %v", err)
	}
	if _, _, err := load(t, inSource); !errors.Is(err, crypto.ErrWrongKey) || !strings.Contains(err.Error(), ":3: source: wrong key") {
		t.Errorf("a wrong key for the source: %v", err)
	}
	t.Setenv(crypto.KeyVariable, "")
	if _, _, err := load(t, inFile); !errors.Is(err, crypto.ErrNoKey) {
		t.Errorf("a key in the config file must not decrypt: %v", err)
	}
}

func TestWhatAReloadSeesAsChanged(t *testing.T) {
	keys := useNewKey(t)
	base := strings.Replace(everyOption, "        conflate", "        params: {target: t, password: secret}\n        conflate", 1)
	before, _ := mustLoad(t, base)
	for _, c := range []struct{ old, replacement, changed string }{
		{"groups:", "# moves all lines\ngroups:", ""},
		{"target: t, password: secret", "password: '" + keys.Encrypt("secret") + "', target: t", ""},
		{"2s", "2000ms", ""},
		{"secret", "other", "listener"},
		{"500", "501", "listener"},
		{`"paid"`, `"new"`, "listener digest"},
		{"email: hash", "email: redact", "listener digest"},
		{"manual_start: true", "manual_start: false", "listener digest"},
		{"hunter2", "other", "source"},
		{"[id]", "[id, name]", "subscribers digest"},
	} {
		after, _ := mustLoad(t, strings.Replace(base, c.old, c.replacement, 1))
		was, is := before.Groups[0], after.Groups[0]
		for part, same := range map[string]bool{
			"listener": was.Listeners[0].Same(is.Listeners[0]), "source": was.SameSource(is),
			"subscribers": was.SameSubscribers(is), "digest": before.Digest() == after.Digest(),
		} {
			if same == strings.Contains(c.changed, part) {
				t.Errorf("%s for %s: same %s is %v", c.replacement, c.old, part, same)
			}
		}
	}
}
