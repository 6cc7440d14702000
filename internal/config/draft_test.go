package config

import "testing"

func TestADraftsGroupIsNamedAfterTheDatabaseAndNeverAfterASecret(t *testing.T) {
	for source, want := range map[string]string{
		"postgres://app:secret@db/shop":                       "shop",
		"postgres://app:secret@db:5432":                       DefaultGroup,
		"postgres://db/shop?user=app@corp&password=ab/secret": "shop",
		"sqlite:data/shop.db":                                 "shop",
	} {
		if got := (Draft{Source: source}).groupName(); got != want {
			t.Errorf("%s: got %s, want %s", source, got, want)
		}
	}
}
