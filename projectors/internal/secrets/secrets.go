// Package secrets recognises credentials in the settings of agents.
package secrets

import (
	"slices"
	"strings"
	"unicode"

	"github.com/paddock-sandbox/paddock/internal/tree"
)

// IsName reports whether a variable or header is named like a credential.
func IsName(name string) bool {
	words := strings.FieldsFunc(strings.ToUpper(name), func(r rune) bool { return !unicode.IsLetter(r) })
	return slices.ContainsFunc(words, func(word string) bool {
		for _, ending := range []string{"KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "CREDENTIALS"} {
			if strings.HasSuffix(word, ending) {
				return true
			}
		}
		return slices.Contains([]string{"AUTHORIZATION", "COOKIE", "HEADERS", "PASS", "PAT"}, word)
	})
}

// Scrub removes the credentials from every table of variables or headers. One
// that only refers to a variable stays, so that env.pass can supply it.
func Scrub(t tree.Map) {
	delete(t, "experimental_bearer_token")
	delete(t, "bearer_token")
	for key, value := range t {
		table, ok := value.(tree.Map)
		if !ok {
			continue
		}
		if !slices.Contains([]string{"env", "set", "headers", "http_headers", "query_params"}, key) {
			Scrub(table)
			continue
		}
		for name, value := range table {
			text, _ := value.(string)
			if !strings.Contains(text, "${") && (IsName(name) || hasPassword(text)) {
				delete(table, name)
			}
		}
	}
}

func hasPassword(text string) bool {
	_, rest, _ := strings.Cut(text, "://")
	authority, _, _ := strings.Cut(rest, "/")
	user, _, ok := strings.Cut(authority, "@")
	return ok && strings.Contains(user, ":")
}
