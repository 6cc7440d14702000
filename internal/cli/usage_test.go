package cli

import "testing"

func TestAFilterMayCompareWithAURLButNotBeOne(t *testing.T) {
	for filter, stray := range map[string]bool{`link startsWith "https://"`: false, "postgres://app:secret@db/shop": true} {
		cmd := new(app).tailCommand()
		if err := cmd.ParseFlags([]string{"--where", filter}); err != nil {
			t.Fatal(err)
		}
		if err := refuseURLsInFlags(cmd, nil); (err != nil) != stray {
			t.Errorf("--where %s gave %v", filter, err)
		}
	}
}
