package config

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/plain"
)

// Draft is what a first config file is written from. Its paths start from the working directory.
type Draft struct {
	Path, DataDir string
	// Source and Target are URLs. Without a target, the replica is a SQLite file; without both,
	// variables stand for them.
	Source, Target string
	// Patterns select tables, or all if there are none. Tables are those that they select.
	Patterns []string
	Tables   []*event.Table
	// Keys, if there are any, encrypt the passwords. Otherwise variables stand for them.
	Keys *crypto.Keyring
}

const draftText = `# Check it:  sqlsync check -c %[1]s
# Run it:    sqlsync run -c %[1]s
node:
  data_dir: %[2]s  # holds the queue; keep it with this file
  # http: 127.0.0.1:7070  # dashboard, metrics and commands

groups:
  %[3]s:
    source: %[4]s
    # max_queue_disk: 10GiB  # at this size capture pauses, and the source keeps its log
    listeners:
      replica:
        type: dbsync  # keeps another database equal; or jsonl, webhook, exec, nats, kafka
%[5]s        params:
          target: %[6]s
          # existing: replace  # or keep; needed if the target's tables already hold rows
`

// Text returns the file, and the variables that must be set for it.
func (d Draft) Text() (text string, variables []string, err error) {
	group := d.groupName()
	source, target := "${SOURCE_URL}", "${TARGET_URL}"
	if d.Source == "" {
		variables = []string{"SOURCE_URL", "TARGET_URL"}
	} else if source, err = d.address(d.Source, "SOURCE", &variables); d.Target == "" {
		target = "sqlite:" + group + "-replica.db"
	} else if err == nil {
		target, err = d.address(d.Target, "TARGET", &variables)
	}
	dataDir := DefaultDataDir
	if d.DataDir != "" {
		dataDir = literal(d.path(d.DataDir))
	}
	return fmt.Sprintf(draftText, plain.Line(filepath.Base(d.Path)), yamlText(dataDir), yamlText(group), yamlText(source), d.tables(), yamlText(target)), variables, err
}

// groupName is the last part of the source's URL, which is the database's name.
func (d Draft) groupName() string {
	location, _, _ := strings.Cut(d.Source, "?")
	location = location[strings.LastIndexByte(location, '@')+1:]
	name := location[strings.LastIndexAny(location, "/:")+1:]
	if strings.HasPrefix(d.Source, "sqlite:") {
		name = strings.TrimSuffix(name, filepath.Ext(name))
	} else if strings.Count(strings.Replace(location, "://", "", 1), "/") == 0 {
		name = ""
	}
	if CheckName(name) != nil {
		return DefaultGroup
	}
	return name
}

// path keeps a path's meaning in a file that lies elsewhere.
func (d Draft) path(path string) string {
	if absolute, err := filepath.Abs(path); err == nil && filepath.Dir(d.Path) != "." {
		return absolute
	}
	return path
}

func literal(text string) string { return strings.ReplaceAll(text, "${", "$${") }

// passwordInURL matches what comes before a password, the password, and an "@" that ends it.
var passwordInURL = regexp.MustCompile(`^(\w+://[^:/?]*:)([^/?]*)(@)|([?&]\w*password=)([^&]*)`)

// address takes the passwords out of a URL that has been checked.
func (d Draft) address(address, role string, variables *[]string) (string, error) {
	if path, isFile := strings.CutPrefix(address, "sqlite:"); isFile {
		return "sqlite:" + literal(d.path(path)), nil
	}
	var hidden strings.Builder
	done := 0
	for _, at := range passwordInURL.FindAllStringSubmatchIndex(address, -1) {
		start, end, name := at[4], at[5], role+"_PASSWORD"
		if start < 0 {
			start, end, name = at[10], at[11], role+"_"+strings.ToUpper(address[at[8]+1:at[9]-1])
		}
		password, err := url.PathUnescape(address[start:end])
		switch {
		case err != nil:
			return "", Place{}.Errorf("a password in the %s's URL has a bare %%: write it as %%25", strings.ToLower(role))
		case password == "", strings.HasPrefix(password, crypto.EncryptedPrefix):
		case d.Keys != nil:
			password = d.Keys.Encrypt(password)
		default:
			password, *variables = "${"+name+"}", append(*variables, name)
		}
		hidden.WriteString(literal(address[done:start]) + password)
		done = end
	}
	return hidden.String() + literal(address[done:]), nil
}

var bareText = regexp.MustCompile(`^[\w./$][\w./:@?&=%${}~+-]*[\w}/]$`)

// yamlText quotes all that YAML could read as anything else. Go's escapes are YAML's too.
func yamlText(text string) string {
	if bareText.MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	return strconv.Quote(text)
}

// tables is a comment on what the source has, and the key if the default would not do.
func (d Draft) tables() string {
	const indent, listed = "        ", 12
	var lines []string
	if len(d.Tables) > 0 {
		lines = append(lines, "# "+english.Plural(len(d.Tables), "table", "")+" today:")
	}
	for i, t := range d.Tables {
		if i == listed {
			lines = append(lines, fmt.Sprintf("#   and %d more", len(d.Tables)-listed))
			break
		}
		lines = append(lines, "#   "+plain.Line(describe(t)))
	}
	renames := d.renames()
	if d.Patterns == nil && renames == nil {
		lines = append(lines, `# tables: [orders, "log_*"]  # without this key: all tables, and those made later`)
	} else {
		lines = append(lines, "tables:")
		patterns := d.Patterns
		if patterns == nil {
			patterns = []string{allTables(d.Tables[0].Engine)}
		}
		for _, pattern := range patterns {
			lines = append(lines, "  - "+yamlText(literal(pattern)))
		}
	}
	return indent + strings.Join(append(lines, renames...), "\n"+indent) + "\n"
}

func describe(t *event.Table) string {
	text := t.String()
	if t.InDefaultSchema() {
		text = t.Name
	}
	if t.EstimatedRows > 0 {
		text += ", about " + humanize.Comma(t.EstimatedRows) + " " + english.PluralWord(int(min(t.EstimatedRows, 2)), "row", "")
	}
	if len(t.Key) == 0 {
		text += ", no key"
	}
	return text
}

// renames keeps apart the tables that would share a name on a target without schemas.
func (d Draft) renames() (lines []string) {
	if engine, _ := dialect.EngineOf(cmp.Or(d.Target, "sqlite:")); engine == event.Postgres {
		return nil
	}
	for _, t := range d.Tables {
		if !t.InDefaultSchema() && slices.ContainsFunc(d.Tables, func(other *event.Table) bool { return other != t && strings.EqualFold(other.Name, t.Name) }) {
			name, rename := t.String(), t.Schema+"_"+t.Name
			if strings.ContainsAny(rename, `."*`) {
				name, rename = t.Pattern().String(), event.TableName{Name: rename}.Pattern().String()
			}
			lines = append(lines, fmt.Sprintf("  - {name: %q, rename: %q}  # the target has no schemas", literal(name), literal(rename)))
		}
	}
	return lines
}
