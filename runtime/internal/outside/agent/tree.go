package agent

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"unicode"
)

// tree is a JSON or TOML document of an agent, most of whose keys are not ours to know.
type tree = map[string]any

func parseJSON(data []byte) (tree, error) {
	var t tree
	if len(bytes.TrimSpace(data)) > 0 {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		if err := decoder.Decode(&t); err != nil {
			return nil, err
		}
	}
	if t == nil {
		t = tree{}
	}
	return t, nil
}

func formatJSON(t tree) []byte {
	// What was decoded from JSON always encodes.
	data, _ := json.MarshalIndent(t, "", "  ")
	return append(data, '\n')
}

// at returns the value at a path of keys, or the zero value.
func at[T any](t tree, keys ...string) T {
	for _, key := range keys[:len(keys)-1] {
		t, _ = t[key].(tree)
	}
	value, _ := t[keys[len(keys)-1]].(T)
	return value
}

// overlay merges top into base, table by table, and shares no table with top.
func overlay(base, top tree) {
	for key, value := range top {
		table, ok := value.(tree)
		if !ok {
			base[key] = value
			continue
		}
		if at[tree](base, key) == nil {
			base[key] = tree{}
		}
		overlay(at[tree](base, key), table)
	}
}

// secretName reports whether a variable or header is named like a credential.
func secretName(name string) bool {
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

// scrub removes the credentials from every table of variables or headers. One
// that only refers to a variable stays, so that env.pass can supply it.
func scrub(t tree) {
	delete(t, "experimental_bearer_token")
	delete(t, "bearer_token")
	for key, value := range t {
		table, ok := value.(tree)
		if !ok {
			continue
		}
		if !slices.Contains([]string{"env", "set", "headers", "http_headers", "query_params"}, key) {
			scrub(table)
			continue
		}
		for name, value := range table {
			text, _ := value.(string)
			if !strings.Contains(text, "${") && (secretName(name) || hasPassword(text)) {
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
