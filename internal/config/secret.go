package config

import (
	"errors"
	"net/url"
	"regexp"
	"strings"

	"github.com/sqlsync-io/sqlsync/crypto"
)

// encryptedInURL matches an encrypted password after a URL's user, or as a query parameter that
// names a password. A program that builds URLs escapes the colon.
var encryptedInURL = regexp.MustCompile(`((?:^|,)\s*[A-Za-z][\w+.-]*://[^:/?#]*:|[?&]\w*password=)enc(?::|%3[Aa])([^@&#/]*)(@|&|#|$)`)

// reveal decrypts text that is an encrypted password, or a URL that has one.
func reveal(keys *crypto.Keyring, text string) (string, error) {
	if strings.HasPrefix(text, crypto.EncryptedPrefix) || !strings.Contains(text, "://") {
		return keys.Decrypt(text)
	}
	var plain strings.Builder
	done := 0
	for _, at := range encryptedInURL.FindAllStringSubmatchIndex(text, -1) {
		password, err := keys.Decrypt(crypto.EncryptedPrefix + text[at[4]:at[5]])
		if err != nil {
			return "", err
		}
		plain.WriteString(text[done:at[3]] + escapePassword(password))
		done = at[5]
	}
	return plain.String() + text[done:], nil
}

// escapePassword leaves no plus, which libpq does not read as a space.
func escapePassword(password string) string {
	return strings.ReplaceAll(url.QueryEscape(password), "+", "%20")
}

// params is a listener's or connector's own section. Its passwords stay encrypted until they are
// asked for, so that a wrong key stops only what needs it.
type params struct {
	section *value
	keys    *crypto.Keyring
}

func (p params) decode(into any) error {
	plain, err := p.section.revealed(p.keys)
	if err != nil {
		return err
	}
	return plain.decode(into)
}

// namedKey finds the parameter that a factory's error is about.
var namedKey = regexp.MustCompile(`^(\w+)(?:[:.]| is | must )|params\.(\w+)`)

// locate gives an error about one of a section's parameters that parameter's line.
func (v *value) locate(subject string, err error) error {
	if err == nil || errors.As(err, new(*Error)) {
		return err
	}
	if named := namedKey.FindStringSubmatch(err.Error()); named != nil {
		if parameter := v.child(named[1] + named[2]); parameter != nil {
			return parameter.Errorf("%s: %w", subject, err)
		}
	}
	return err
}

// same compares what the sections would decode to.
func (p params) same(other params) bool {
	mine, myErr := p.section.revealed(p.keys)
	theirs, theirErr := other.section.revealed(other.keys)
	if myErr != nil || theirErr != nil {
		return p.section.same(other.section) && p.keys.Equal(other.keys)
	}
	return mine.same(theirs)
}

// revealed returns a copy with all passwords decrypted.
func (v *value) revealed(keys *crypto.Keyring) (_ *value, err error) {
	if v == nil {
		return nil, nil
	}
	plain := *v
	if plain.text, err = reveal(keys, v.text); err != nil {
		return nil, v.Errorf("%s: %w", v.label(), err)
	}
	plain.children = make([]*value, len(v.children))
	for i, child := range v.children {
		if plain.children[i], err = child.revealed(keys); err != nil {
			return nil, err
		}
	}
	return &plain, nil
}
