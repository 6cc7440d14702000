package client

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/client/wire"
)

func TestUnsafeOrMalformedURLsAreRefusedWithoutShowingTheToken(t *testing.T) {
	for _, url := range []string{"", "a.invalid:7070", "http://:secret@a.invalid:7070", "https://:secret%@a.invalid", "https://:se,secret@a.invalid", "https://a.invalid?secret"} {
		if _, err := New(Config{URL: url, Group: "shop"}); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gets %v", url, err)
		}
	}
}

func TestOnlyMembersThatAreAsSafeAreLearned(t *testing.T) {
	config := Config{URL: "https://:secret@a.invalid:7070/", Insecure: true}
	check(config.readURL())
	config.learn(must(config.parse("https://a.invalid:7070")), http.Header{
		wire.ActiveHeader: {"https://b.invalid:7070"}, wire.MembersHeader: {"https://a.invalid:7070, http://c.invalid:7070, https://127.0.0.1:7070, nonsense"},
	})
	if got := (shunning{config.Chooser, "https://a.invalid:7070"}).Candidates(); !slices.Equal(got, []string{"https://b.invalid:7070", "https://a.invalid:7070"}) {
		t.Errorf("the candidates are %q", got)
	}
}
