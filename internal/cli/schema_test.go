package cli

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/sqlsync-io/sqlsync/internal/config"
)

const schemaFile = "../../docs/sqlsync.schema.json"

func TestCommittedSchemaIsCurrent(t *testing.T) {
	generated, err := config.Schema()
	if err != nil {
		t.Fatal(err)
	}
	if committed, _ := os.ReadFile(schemaFile); !bytes.Equal(committed, generated) {
		t.Error("it is not: run go run ./cmd/sqlsync schema > docs/sqlsync.schema.json")
	}
}

// validator with anyType also admits the listeners and sources that only another binary has.
func validator(t *testing.T, anyType bool) func(text string) error {
	text, err := config.Schema()
	if err != nil {
		t.Fatal(err)
	}
	if anyType {
		text = typeList.ReplaceAll(text, []byte(`$1"examples"`))
	}
	compiler := jsonschema.NewCompiler()
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err := errors.Join(err, compiler.AddResource("sqlsync.json", document)); err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("sqlsync.json")
	return func(text string) error {
		asJSON, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			return err
		}
		document, err := jsonschema.UnmarshalJSON(bytes.NewReader(asJSON))
		if err != nil {
			return err
		}
		return schema.Validate(document)
	}
}

var (
	yamlBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")
	firstKey  = regexp.MustCompile(`(?m)^( *)(\w+):`)
	typeList  = regexp.MustCompile(`("The kind of \w+\.",\s*)"enum"`)
)

// surroundings complete an excerpt, by its first key as it is indented.
var surroundings = map[string]string{
	"listeners":    "groups:\n g:\n  source: x\n",
	"replica":      "groups:\n g:\n  source: x\n  listeners:\n",
	"    source":   "groups:\n g:\n",
	"params":       "groups:\n g:\n  source: x\n  listeners:\n   l:\n    type: dbsync\n",
	"      params": "groups:\n g:\n  source:\n   type: poll\n",
}

func TestConfigsInDocsAndExamplesFitTheSchema(t *testing.T) {
	validate, root, validated := validator(t, true), os.DirFS("../.."), 0
	var paths []string
	for _, pattern := range []string{"README.md", "docs/*.md", "examples/*/*.md", "examples/*/sqlsync.yaml", "examples/*/node.yaml"} {
		matches, _ := fs.Glob(root, pattern)
		paths = append(paths, matches...)
	}
	for _, path := range paths {
		content, err := fs.ReadFile(root, path)
		if err != nil {
			t.Fatal(err)
		}
		blocks := [][]string{{"", string(content)}}
		if strings.HasSuffix(path, ".md") {
			blocks = yamlBlock.FindAllStringSubmatch(string(content), -1)
		}
		for _, block := range blocks {
			text := completed(block[1])
			if validated++; validate(text) != nil {
				t.Errorf("%s: %v\n%s", path, validate(text), text)
			}
		}
	}
	if validated < 15 {
		t.Errorf("only %d configs were found", validated)
	}
}

// completed makes a whole config of an excerpt.
func completed(text string) string {
	key := firstKey.FindStringSubmatch(text)
	around, isExcerpt := surroundings[key[1]+key[2]]
	if !isExcerpt {
		return text
	}
	lines := strings.Split(strings.TrimSpace(around), "\n")
	last := lines[len(lines)-1]
	indent := last[:len(last)-len(strings.TrimSpace(last))]
	if strings.HasSuffix(last, ":") {
		indent += " "
	}
	return around + strings.ReplaceAll("\n"+text, "\n"+key[1], "\n"+indent)
}

func TestSchemaAgreesWithTheLoader(t *testing.T) {
	t.Setenv("N", "3")
	validate := validator(t, false)
	const start = "groups:\n  shop:\n    source: sqlite:a.db\n    listeners:\n      l:\n        type: dbsync\n        params: {target: 'sqlite:b.db'}\n"
	for added, sound := range map[string]bool{
		"": true, "    max_queue_disk: 1.5 GiB": true, "    retention: 7d": true, "    retention: 0": true, "    retention: 1 hour 30 min": true,
		"        batch_size: ${N}": true, "        conflate: yes": true, "        copy_rate: 20MB/s": true, "        tables: orders": true,
		"        tables: [a, {name: b, exclude: c, mask: {d: hash}}]": true, "node:": true, "node: {http: 'off', server_groups: SG1}": true,

		"    max_queue_disk: much": false, "    retention: 7": false, "        snapshot: always": false, "        tabels: [a]": false,
		"        tables: [{where: a}]": false, "        batch_size: many": false, "cluster: {name: a}": false, "nodes: {}": false,
		"      m: {type: other}": false, "  ../x: {source: 'sqlite:a'}": false, "    subscribers: {}": false,
	} {
		text := start + added + "\n"
		_, loaded := config.File{Path: "node.yaml", Text: []byte(text)}.Load()
		if validated := validate(text); (validated == nil) != sound || (loaded == nil) != sound {
			t.Errorf("%q: the schema says %v, and the loader %v", added, validated, loaded)
		}
	}
	if validate(strings.Replace(start, "target", "targte", 1)) == nil {
		t.Error("a listener's parameters are not checked")
	}
}
