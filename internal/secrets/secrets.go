// Package secrets recognises credentials in the settings of agents.
package secrets

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/paddock-sandbox/paddock/internal/tree"
)

// StandInMark is in every stand-in that an agent gets.
const StandInMark = "paddock-stand-in-"

// Hidden takes the place of a credential inside a longer text.
const Hidden = "kept-outside-the-sandbox"

// IsName reports whether a variable, header or option is named like a credential.
func IsName(name string) bool {
	words := strings.FieldsFunc(strings.ToUpper(name), func(r rune) bool { return !unicode.IsLetter(r) })
	return slices.ContainsFunc(words, func(word string) bool {
		for _, ending := range []string{"KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "CREDENTIALS"} {
			if strings.HasSuffix(word, ending) {
				return true
			}
		}
		return slices.Contains([]string{"AUTHORIZATION", "BEARER", "COOKIE", "HEADERS", "PASS", "PAT"}, word)
	})
}

// Scrub removes the credentials from every table of variables or headers, and hides those in a
// server's arguments and URL. It returns the path of keys to each place that it changed.
// A value that only refers to a variable stays, so that env.pass can supply it.
func Scrub(t tree.Map) (changed [][]string) {
	for _, key := range slices.Sorted(maps.Keys(t)) {
		var below [][]string
		switch value := t[key].(type) {
		case string:
			hidden := value
			if key == "url" || key == "httpUrl" || key == "command" && t["type"] != "command" {
				hidden = hideInText(value)
			} else if key == "command" {
				hidden = hideInCode(value)
			}
			if t[key] = hidden; hidden != value {
				below = [][]string{nil}
			}
			if slices.Contains([]string{"experimental_bearer_token", "bearer_token", "clientSecret", "client_secret"}, key) && !isSafe(value) {
				delete(t, key)
				below = [][]string{nil}
			}
		case []any:
			if scrubList(key, value) {
				below = [][]string{nil}
			}
		case tree.Map:
			if slices.Contains([]string{"env", "environment", "set", "headers", "http_headers", "query_params"}, key) {
				below = scrubTable(value)
			} else {
				below = Scrub(value)
			}
		}
		for _, path := range below {
			changed = append(changed, append([]string{key}, path...))
		}
	}
	return changed
}

// scrubList leaves deny rules as they are, since a changed one would permit more.
func scrubList(key string, list []any) (changed bool) {
	if key == "args" || key == "command" || key == "notify" {
		return hideInArguments(list)
	}
	for i, item := range list {
		switch item := item.(type) {
		case tree.Map:
			changed = len(Scrub(item)) > 0 || changed
		case string:
			// The end of "Bash(make token:*)" is no value.
			if hidden := hideInText(item); key == "allow" && hidden != item && !strings.HasSuffix(hidden, ":"+Hidden) {
				list[i], changed = hidden, true
			}
		}
	}
	return changed
}

// hideInCode is for a hook, which may well search for secrets by pattern or sort by a --key.
// So only what is long and literal is taken for one.
func hideInCode(text string) string {
	words, hidden := strings.Split(text, " "), strings.Split(hideInText(text), " ")
	for i, word := range words {
		if len(word) >= 12 && !strings.ContainsAny(word, `[]{}*\|$`) {
			words[i] = hidden[i]
		}
	}
	return strings.Join(words, " ")
}

func scrubTable(table tree.Map) (changed [][]string) {
	for _, name := range slices.Sorted(maps.Keys(table)) {
		text, _ := table[name].(string)
		if !isSafe(text) && (IsName(name) || strings.HasSuffix(name, "_PWD") || strings.HasSuffix(name, "DSN") || hasKnownShape(text) || hasLogin(text)) {
			delete(table, name)
			changed = append(changed, []string{name})
		}
	}
	return changed
}

// isSafe accepts a reference to a variable, and a stand-in.
func isSafe(value string) bool {
	return strings.Contains(value, "${") || strings.Contains(value, "{env:") || strings.Contains(value, StandInMark)
}

func hasLogin(text string) bool {
	_, rest, _ := strings.Cut(text, "://")
	authority, _, _ := strings.Cut(rest, "/")
	user, _, ok := strings.Cut(authority, "@")
	// The latter is for a database's connection string.
	return ok && strings.Contains(user, ":") || strings.Contains(strings.ToLower(text), "password=") || strings.Contains(strings.ToLower(text), "pwd=")
}

func hideInArguments(args []any) (changed bool) {
	previous := ""
	for i, arg := range args {
		text, ok := arg.(string)
		hidden := hideInText(text)
		if takesSecret(previous) && mayBeSecret(text) {
			hidden = Hidden
		}
		if previous = text; ok && hidden != text {
			args[i], changed = hidden, true
		}
	}
	return changed
}

// hideInText takes one argument, or a shell's whole line.
func hideInText(text string) string {
	words := strings.Split(text, " ")
	previous := ""
	for i, quoted := range words {
		word := strings.Trim(quoted, `"'`)
		if word == "" {
			continue
		}
		hidden := hideInWord(word)
		isScheme := func(word string) bool {
			return slices.Contains([]string{"bearer", "basic"}, strings.ToLower(word[strings.LastIndex(word, ":")+1:]))
		}
		if (takesSecret(previous) || isScheme(previous) || strings.HasSuffix(previous, ":") && IsName(previous)) && mayBeSecret(word) && !isScheme(word) {
			hidden = Hidden
		}
		words[i], previous = strings.Replace(quoted, word, hidden, 1), word
	}
	return strings.Join(words, " ")
}

func hideInWord(word string) string {
	at := strings.IndexAny(word, "=:")
	switch {
	case hasKnownShape(word):
		return Hidden
	case at < 0:
		return word
	case strings.HasPrefix(word[at:], "://"):
		return hideInURL(word)
	case IsName(word[:at]) && !namesPlace(word[:at]) && !strings.Contains(word[:at], "/") && mayBeSecret(word[at+1:]):
		return word[:at+1] + Hidden
	case word[at] == '=' && strings.Count(word, "=") < 16:
		return word[:at+1] + hideInWord(word[at+1:])
	}
	return word
}

// hideInURL works on the text, since a URL with variables in it need not parse.
func hideInURL(address string) string {
	scheme, rest, _ := strings.Cut(address, "://")
	rest, query, hasQuery := strings.Cut(rest, "?")
	segments := strings.Split(rest, "/")
	if at := strings.LastIndex(segments[0], "@"); at >= 0 && !isSafe(segments[0][:at]) {
		if user, _, hasPassword := strings.Cut(segments[0][:at], ":"); hasPassword && !looksRandom(user) {
			segments[0] = user + ":" + Hidden + segments[0][at:]
		} else if looksRandom(user) {
			segments[0] = Hidden + segments[0][at:]
		}
	}
	for i, segment := range segments[1:] {
		if strings.HasPrefix(scheme, "http") && looksRandom(segment) {
			segments[i+1] = Hidden
		}
	}
	address = scheme + "://" + strings.Join(segments, "/")
	if !hasQuery {
		return address
	}
	fields := strings.Split(query, "&")
	for i, field := range fields {
		name, value, _ := strings.Cut(field, "=")
		plain, _ := url.QueryUnescape(name)
		if value != "" && !isSafe(value) && (IsName(plain) || slices.Contains([]string{"auth", "sig", "code"}, plain) || looksRandom(value)) {
			fields[i] = name + "=" + Hidden
		}
	}
	return address + "?" + strings.Join(fields, "&")
}

func takesSecret(option string) bool {
	return strings.HasPrefix(option, "-") && !strings.ContainsAny(option, "= ") && IsName(option) && !namesPlace(option)
}

// namesPlace tells --token-file from --token.
func namesPlace(name string) bool {
	return slices.ContainsFunc([]string{"FILE", "PATH", "DIR", "ENV", "VAR", "URL", "NAME"},
		func(ending string) bool { return strings.HasSuffix(strings.ToUpper(name), ending) })
}

func mayBeSecret(value string) bool {
	return value != "" && !isSafe(value) && !slices.ContainsFunc([]string{"--", "/", "./", "~/", "$"}, func(start string) bool { return strings.HasPrefix(value, start) })
}

func hasKnownShape(word string) bool {
	const prefixes = "sk- sk_live_ sk_test_ rk_live_ ghp_ gho_ ghu_ ghs_ github_pat_ glpat- npm_ hf_ xoxb- xoxp- sbp_ ntn_ lin_api_ AKIA AIza eyJ"
	return len(word) >= 20 && !isSafe(word) && !strings.Contains(word, " ") &&
		slices.ContainsFunc(strings.Fields(prefixes), func(prefix string) bool { return strings.HasPrefix(word, prefix) })
}

// looksRandom accepts a long run of mixed letters and digits, as services put in a personal URL.
func looksRandom(text string) bool {
	return !isSafe(text) && (hasKnownShape(text) || len(text) == 36 && strings.Count(text, "-") == 4 && strings.Trim(text, "0123456789abcdef-") == "" ||
		slices.ContainsFunc(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), func(run string) bool {
			return len(run) >= 20 && strings.ContainsFunc(run, unicode.IsDigit) && strings.ContainsFunc(run, unicode.IsLetter)
		}))
}

// IsHeader reports whether a header seems to hold a credential.
func IsHeader(name, value string) bool {
	return value != "" && (IsName(name) || strings.Contains(strings.ToLower(name), "auth") || looksRandom(value) || hideInText(value) != value)
}

// CutAtToken ends a registry's URL before a token in its path, as some hosts put there. An id with dashes is none.
func CutAtToken(address string) (public string, found bool) {
	segments := strings.Split(address, "/")
	for i := 3; i < len(segments); i++ {
		s := segments[i]
		mixed := len(s) >= 16 && strings.ToLower(s) != s && strings.ToUpper(s) != s && strings.ContainsFunc(s, unicode.IsDigit) && !strings.ContainsAny(s, "-_.")
		if hasKnownShape(s) || mixed || looksRandom(s) && !strings.Contains(s, "-") {
			return strings.Join(segments[:i], "/"), true
		}
	}
	return address, false
}
