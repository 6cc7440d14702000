package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestMain(m *testing.M) { testnode.Main(m) }

func TestTheStandbyGoesOnWithNothingLost(t *testing.T) {
	for _, n := range nodes {
		n.http, n.bind = testdb.Ports(t).String(), testdb.Ports(t).String()
	}
	var out strings.Builder
	err := show(t.Context(), &out, testnode.Binary(t), t.TempDir())
	if t.Log(&out); err != nil {
		t.Fatal(err)
	}
	story := regexp.MustCompile(`(?s)Killing (store1.*\nstore2|store2.*\nstore1) has taken over.*the same [1-9]\d* rows`)
	if !story.MatchString(out.String()) {
		t.Error("the other data store in SG1 did not take over")
	}
	for _, n := range nodes {
		testnode.Mentions(t, out.String(), n.bind)
		if strings.Contains(n.log.String(), "DATA RACE") {
			t.Errorf("the log of %s:\n%s", n.name, &n.log)
		}
	}
}
