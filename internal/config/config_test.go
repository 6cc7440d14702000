package config

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/listener"
)

func init() {
	listener.Register("dbsync", func(context.Context, listener.Params) (listener.Listener, error) { return nil, nil })
}

type testParams struct {
	Target, Password string
	Retries          uint8
	Enabled          *bool
	Every            time.Duration
	Command          []string
	Extra            map[string]any
	Rules            struct {
		ZeroDates string `yaml:"zero_dates"`
	} `yaml:",inline"`
}

func load(t *testing.T, text string) (*Config, testParams, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "node.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var params testParams
	cfg, err := File{Path: path}.Load()
	if err == nil {
		err = cfg.Groups[0].Listeners[0].DecodeParams(&params)
	}
	return cfg, params, err
}

func mustLoad(t *testing.T, text string) (*Config, testParams) {
	t.Helper()
	cfg, params, err := load(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return cfg, params
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

// minimal ends inside its listener on line 6; a case adds lines at any depth.
const minimal = `groups:
  shop:
    source: postgres://app:hunter2@db/shop
    listeners:
      replica:
        type: dbsync
`

func TestAddressesAndVariablesNeedNoQuotesInsideBrackets(t *testing.T) {
	t.Setenv("WORD", "a, b}")
	_, params := mustLoad(t, minimal+`        params: {command: [127.0.0.1:7956, a:b:c:d, "${WORD}:1", ${WORD}:2, $${WORD}], "retries":3, password: ${WORD}}`)
	expect(t, "params", params, testParams{Command: []string{"127.0.0.1:7956", "a:b:c:d", "a, b}:1", "a, b}:2", "${WORD}"}, Retries: 3, Password: "a, b}"})
}

func TestDefaults(t *testing.T) {
	cfg, _ := mustLoad(t, minimal)
	g := cfg.Groups[0]
	expect(t, "data_dir", cfg.Node.DataDir, filepath.Join(g.Dir, "sqlsync-data"))
	expect(t, "dir", g.Dir, filepath.Dir(g.SourcePlace.File))
	expect(t, "http", cfg.Node.HTTP, "127.0.0.1:7070")
	expect(t, "tables", fmt.Sprint(g.Tables()), "[*.*]")
	expect[connection.DelayStrategy](t, "delay", g.Delay, connection.DefaultDelay)
	expect(t, "give_up_after", g.GiveUpAfter, 0)
}

func TestEveryKey(t *testing.T) {
	cfg, params := mustLoad(t, `node: {name: a, data_dir: /var/lib/q, http: "0.0.0.0:80", http_token: 0123}
groups:
  shop:
    source: sqlite:shop.db
    max_queue_disk: 1.5 GB
    max_queue_memory: 64MiB
    reconnect: {strategy: fixed, delay: 2 seconds, give_up_after: 9}
    listeners:
      replica: &replica
        type: dbsync
        tables: [orders, {name: "billing.*"}]
        params:
          password: 1e3
          retries: 7
          enabled: yes
          every: 1d 1h30m
          command: [run, 1.10]
          extra: {a: [1, "1", true]}
          zero_dates: "null"
      second:
        <<: *replica
        tables: customers
  other:
    source: mysql://db/x
    reconnect: {delay: 1s, max_delay: 1min}
    listeners: {all: {type: dbsync}}
`)
	shop, other := cfg.Groups[0], cfg.Groups[1]
	expect(t, "node", cfg.Node, Node{Name: "a", DataDir: "/var/lib/q", HTTP: "0.0.0.0:80", HTTPToken: "0123", HostData: true})
	expect(t, "sizes", []int64{shop.MaxQueueDisk, shop.MaxQueueMemory}, []int64{1_500_000_000, 64 << 20})
	expect(t, "delays", []connection.DelayStrategy{shop.Delay, other.Delay},
		[]connection.DelayStrategy{connection.FixedDelay(2 * time.Second), connection.ExponentialDelay{Initial: time.Second, Max: time.Minute}})
	expect(t, "give_up_after", shop.GiveUpAfter, 9)
	expect(t, "tables", fmt.Sprint(shop.Tables(), other.Tables()), "[orders billing.* customers] [*]")
	expect(t, "line of a table", shop.PlaceOfTable("customers").Line, 22)
	want := testParams{
		Password: "1e3", Retries: 7, Enabled: new(true), Every: 25*time.Hour + 30*time.Minute,
		Command: []string{"run", "1.10"}, Extra: map[string]any{"a": []any{uint64(1), "1", true}},
	}
	want.Rules.ZeroDates = "null"
	expect(t, "params", params, want)
}

func TestVariablesStayText(t *testing.T) {
	hostile := "a: b\n  target: [x, ${HOME}] # '\""
	t.Setenv("SECRET", hostile)
	t.Setenv("TRIES", "3")
	_, params := mustLoad(t, minimal+"        params: # ${NOT_SET}\n          password: ${SECRET}\n          target: $1 $$ $${SECRET}\n          retries: ${TRIES}\n")
	expect(t, "params", params, testParams{Password: hostile, Target: "$1 $$ ${SECRET}", Retries: 3})
}

func TestAVariableThatIsAPasswordIsEscaped(t *testing.T) {
	t.Setenv("PW", "a@b/c#d é+")
	const escaped = "a%40b%2Fc%23d%20%C3%A9%2B"
	for written, want := range map[string]string{
		"postgres://u:${PW}@db/x": "postgres://u:" + escaped + "@db/x", "postgres://db/x?a=b&password=${PW}": "postgres://db/x?a=b&password=" + escaped,
		"postgres://db:${PW}": "postgres://db:a@b/c#d é+", "${PW}": "a@b/c#d é+",
	} {
		_, params := mustLoad(t, minimal+"        params:\n          target: "+written+"\n          password: 'a #b' #note\n")
		expect(t, written, params, testParams{Target: want, Password: "a #b"})
	}
}

func TestFilesSavedOnWindows(t *testing.T) {
	text := strings.ReplaceAll("# one\n# two\n"+minimal, "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	for _, saved := range []string{text, "\ufeff" + text, wide, strings.ReplaceAll(text, "\n", "")} {
		cfg, _ := mustLoad(t, saved)
		expect(t, "source", cfg.Groups[0].Source, "postgres://app:hunter2@db/shop")
		expect(t, "line", cfg.Groups[0].SourcePlace.Line, 5)
	}
}

func TestMistakesNameTheLineAndNoPassword(t *testing.T) {
	t.Setenv("SHOP_PASSWORD", "hunter2")
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s x]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 8))
	}
	const inGroup, inListener = minimal + "    ", minimal + "        "
	for _, c := range []struct{ text, want string }{
		{"", "node.yaml: the file has no groups"},
		{"```yaml\n" + minimal + "```", ":1: the file starts with a Markdown fence"},
		{"hunter2", ":1: the file must be a map"},
		{"groups:\n", ":1: the file has no groups"},
		{minimal + "nod: {name: a}", `:7: unknown key "nod" in the file: did you mean "node"?`},
		{minimal + "clusters: {bind: x}", `:7: unknown key "clusters"`},
		{minimal + "node:\n  datadir: x", `:8: unknown key "datadir" in node: did you mean "data_dir"?`},
		{minimal + "node:\n  data_dir: ~/x", ":8: data_dir: only a shell"},
		{minimal + "node:\n  http: 0.0.0.0:7070", ":8: the HTTP address can be reached from other machines: set node.http_token"},
		{minimal + "node:\n  http: 7070", ":8: the HTTP address must be HOST:PORT"},
		{minimal + "---\n" + minimal, "several YAML documents"},
		{minimal + "  ../up: {}", ":7: bad name in groups"},
		{minimal + "  Shop: {}", `:7: "Shop" differs from another name in groups only by letter case`},
		{minimal + "  b: {listeners: {}}", ":7: group b has no source"},
		{minimal + "  b: {source: 'sqlite:x'}", ":7: b has no listeners"},
		{minimal + "  b: {source: 'app:hunter2@db'}", ":7: source: not a database URL"},
		{minimal + "  b: {source: [hunter2]}", ":7: source must be a single value"},
		{inGroup + "source: sqlite:hunter2", ":7: source is already given on line 3"},
		{inGroup + "max_queue_disk: 1,5GB", ":7: max_queue_disk: write a size"},
		{inGroup + "max_queue_disk: 100", ":7: max_queue_disk must be at least"},
		{inGroup + "max_queue_memory: hunter2", ":7: max_queue_memory: write a size"},
		{inGroup + "reconnect: {delay: 5}", ":7: delay: write a duration with its unit"},
		{inGroup + "reconnect: {delay: 999999999d}", ":7: delay: write a duration"},
		{inGroup + "reconnect: {strategy: fixd}", `:7: strategy: unknown value "fixd": did you mean "fixed"?`},
		{inGroup + "reconnect: {delay: 2s, max_delay: 1s}", ":7: max_delay must not be less"},
		{minimal + "      b: {type: dbsinc}", `:7: unknown listener type "dbsinc": did you mean "dbsync"?`},
		{minimal + "      b:", ":7: listener b has no type"},
		{inListener + "tables: []", ":7: tables is empty"},
		{inListener + "tables:", ":7: tables is empty"},
		{inListener + "tables:\n          - a\n          - a.b.c", `:9: "a.b.c" is not a table name`},
		{inListener + "tables: [{name: a, filter: b}]", `:7: unknown key "filter"`},
		{inListener + "params:\n          pasword: hunter2", `:8: unknown key "pasword" in params: did you mean "password"?`},
		{inListener + "params: {password: abc,hunter2}", ":7: unknown key in params"},
		{inListener + "params:\n          target:postgres://u:hunter2@db", ":7: params must be a map"},
		{inListener + "params: {retries: 300}", ":7: retries: write a whole number"},
		{inListener + "params: {password: *hunter2}", `:7: a value that starts with "*"`},
		{inListener + "params:\n          password: !hunter2 x", `:8: a value that starts with "!"`},
		{inListener + "params:\n          password: |hunter2\n", ":8: not valid YAML"},
		{inListener + "params:\n          password: \"hunter2\n", ":8: not valid YAML"},
		{inListener + "params: {password: a{hunter2}}", ":7: not valid YAML"},
		{inListener + "params: {password:hunter2}", ":7: unknown key"},
		{inListener + `params: {password: "${SHOP_PASWORD}"}`, ":7: the environment variable ${SHOP_PASWORD} is not set: did you mean ${SHOP_PASSWORD}?"},
		{inListener + `params: {password: "${A:-hunter2}"}`, `:7: "${" must start a variable`},
		{bomb, "expands to more than"},
		{"a: &a [*a]", `:1: a value that starts with "*"`},
		{"a: " + strings.Repeat("[", 1000), ":1: nested more than"},
		{strings.Repeat("#", maxFileBytes+1), "at most 1.0 MiB"},
		{"\na: caf\xe9", ":2: this line is not UTF-8"},
		{inListener + "copy_rate: 0", ":7: copy_rate: write a size a second"},
		{inListener + "params:\n          password: #hunter2", `:8: YAML takes "#"`},
		{inListener + "params:\n          password: my #hunter2", `:8: YAML takes "#"`},
		{inListener + "params:\n          password: @hunter2", `:8: not valid YAML`},
	} {
		_, _, err := load(t, c.text)
		if _, placed := errors.AsType[*Error](err); !placed || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.200q:\n got %v\nwant %s", strings.TrimPrefix(c.text, minimal), err, c.want)
		}
	}
}

func TestSyncArgumentsAreTakenAsWritten(t *testing.T) {
	cfg, err := Sync{Source: "sqlite:${A}", Target: "sqlite:${B}", Tables: []string{`a, "b,c"`, "d*"}}.Config()
	if err != nil {
		t.Fatal(err)
	}
	g := cfg.Groups[0]
	var params testParams
	if err := g.Listeners[0].DecodeParams(&params); err != nil {
		t.Fatal(err)
	}
	expect(t, "config", []string{g.Name, g.Listeners[0].Name, g.Source, params.Target, fmt.Sprint(g.Tables())},
		[]string{"default", "target", "sqlite:${A}", "sqlite:${B}", `[a "b,c" d*]`})
	if _, err := (Sync{Source: "sqlite:a", Target: "sqlite:b", Tables: []string{""}}).Config(); err == nil {
		t.Error("an empty --tables selects all tables")
	}
}
