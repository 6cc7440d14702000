// Package check tests, through the built binary, what an operator does first: init, check, and
// config files as people write them.
package check

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestMain(m *testing.M) { testnode.Main(m) }

// checkup is spelled out here so that renaming a field breaks a test.
type checkup struct {
	OK       bool `json:"ok"`
	Problems int  `json:"problems"`
	Warnings int  `json:"warnings"`
	Subjects []struct {
		Kind     string `json:"kind"`
		Name     string `json:"name"`
		Findings []struct {
			Level   string `json:"level"`
			Message string `json:"message"`
			SQL     string `json:"sql"`
			Line    int    `json:"line"`
		} `json:"findings"`
	} `json:"subjects"`
}

func check(t *testing.T, node *testnode.Node, code int, args ...string) (c checkup) {
	t.Helper()
	result := node.Command(t, append([]string{"check", "--json"}, args...)...).Expect(t, code)
	testdb.Must(t, json.Unmarshal([]byte(result.Stdout), &c))
	if c.OK != (code == 0) {
		t.Errorf("ok is %t with exit code %d", c.OK, code)
	}
	return c
}

// said returns the findings of a kind of subject, or of one by its name, a line each.
func (c checkup) said(subject string) (text string) {
	for _, s := range c.Subjects {
		for _, f := range s.Findings {
			if s.Kind == subject || s.Kind == "listener" && s.Name == subject {
				text += fmt.Sprintf("%s: %s %s\n", f.Level, f.Message, f.SQL)
			}
		}
	}
	return text
}

// mend pastes the SQL that a check has printed for a kind of subject into the database's own client.
func mend(t *testing.T, printed, kind string, db *testdb.Database) {
	t.Helper()
	var subject, statements string
	for line := range strings.Lines(printed) {
		if fields := strings.Fields(line); len(fields) > 1 && line[0] != ' ' {
			subject = fields[1]
		} else if strings.HasPrefix(line, "          ") && subject == kind {
			statements += line
		}
	}
	db.Client(t, statements)
}

func (c checkup) expectNoSQL(t *testing.T) {
	t.Helper()
	for _, s := range c.Subjects {
		for _, f := range s.Findings {
			if f.SQL != "" {
				t.Errorf("still to mend: %s %s", f.Message, f.SQL)
			}
		}
	}
}

// files describes all that is in a folder.
func files(t *testing.T, dir string) (listing string) {
	t.Helper()
	testdb.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		var content []byte
		if err == nil && !entry.IsDir() {
			content, err = os.ReadFile(path)
		}
		listing += fmt.Sprintf("%s %x\n", path, sha256.Sum256(content))
		return err
	}))
	return listing
}

// unchanged fails the test if a state differs after an action.
func unchanged(t *testing.T, state func() string, action func()) {
	t.Helper()
	before := state()
	action()
	if after := state(); after != before {
		t.Errorf("it was\n%s\nand is now\n%s", before, after)
	}
}

func shop(t *testing.T) *testdb.Database {
	db := testdb.New(t, testdb.SQLite)
	db.Exec(t, "CREATE TABLE orders (id INTEGER PRIMARY KEY, note TEXT); INSERT INTO orders VALUES (1, 'first')")
	return db
}
