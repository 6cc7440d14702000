package config

import (
	"errors"
	"os"
	"regexp"
	"strings"

	"github.com/sqlsync-io/sqlsync/crypto"
)

var (
	variable = regexp.MustCompile(`\$\$\{|\$\{[A-Za-z_]\w*\}|\$\{`)
	// beforePassword matches a URL as far as its password.
	beforePassword = regexp.MustCompile(`(?:^|,)\s*[A-Za-z][\w+.-]*://(?:[^:/?#@]*:|.*[?&]\w*password=)$`)
	afterPassword  = regexp.MustCompile(`^[@&]`)
)

// expand gives a value its text, with ${VAR} replaced by the variable's content, which stays text,
// and $${ by ${. A variable that is a URL's whole password is escaped for that place.
func (r *resolver) expand(v *value, text string) {
	var expanded strings.Builder
	done := 0
	for _, at := range variable.FindAllStringIndex(text, -1) {
		content, err := lookUp(text[at[0]:at[1]])
		if err != nil {
			r.unset = append(r.unset, v.Wrap(err))
		}
		if len(r.unset) >= maxMistakes {
			r.unset = r.unset[:maxMistakes]
			return
		}
		before, after := text[:at[0]], text[at[1]:]
		isPassword := (afterPassword.MatchString(after) || after == "" && strings.HasSuffix(before, "=")) && beforePassword.MatchString(before)
		if isPassword && !strings.HasPrefix(content, crypto.EncryptedPrefix) {
			content = escapePassword(content)
		}
		expanded.WriteString(text[done:at[0]] + content)
		done = at[1]
	}
	v.text = expanded.String() + text[done:]
}

func lookUp(reference string) (string, error) {
	switch reference {
	case "$${":
		return "${", nil
	case "${":
		return "", errors.New(`"${" must start a variable such as ${NAME}, with no default value: write "$${" for the characters themselves`)
	}
	name := reference[2 : len(reference)-1]
	content, set := os.LookupEnv(name)
	if !set {
		return "", unsetVariable(name)
	}
	return content, nil
}

func unsetVariable(name string) error {
	var names []string
	for _, entry := range os.Environ() {
		set, _, _ := strings.Cut(entry, "=")
		names = append(names, set)
	}
	remedy := "export it before starting sqlsync"
	if best, near := nearest(name, names); near {
		remedy = "did you mean ${" + best + "}?"
	}
	if name == crypto.KeyVariable {
		remedy = "export the cluster's key, or for a new cluster make one with sqlsync keygen"
	}
	return errors.New("the environment variable ${" + name + "} is not set: " + remedy)
}
