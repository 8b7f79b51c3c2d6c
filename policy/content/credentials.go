package content

import (
	"iter"
	"slices"
	"strings"
)

// WithoutCredentials returns a git config file as a sandbox reads it. URLs lose their secrets, and a
// setting that is one becomes a comment. All other bytes stay.
func WithoutCredentials(config string) string {
	var shown strings.Builder
	for line := range logicalLines(config) {
		shown.WriteString(redactLine(line))
	}
	return shown.String()
}

// WithCredentials takes an edit of what WithoutCredentials showed, and puts back what was hidden in
// each line that is still in its section. A secret so never gets another key or another host.
func WithCredentials(edited, original string) string {
	type place struct{ section, line string }
	hidden := map[place][]string{}
	section := ""
	for line := range logicalLines(original) {
		shown := redactLine(line)
		section = sectionAfter(shown, section)
		at := place{section, strings.TrimRight(shown, "\r\n")}
		hidden[at] = append(hidden[at], strings.TrimRight(line, "\r\n"))
	}
	var whole strings.Builder
	section = ""
	for line := range logicalLines(edited) {
		section = sectionAfter(line, section)
		at := place{section, strings.TrimRight(line, "\r\n")}
		if left := hidden[at]; len(left) > 0 {
			line, hidden[at] = left[0]+line[len(at.line):], left[1:]
		}
		whole.WriteString(line)
	}
	return whole.String()
}

// logicalLines keeps a line that ends in a backslash together with the next.
func logicalLines(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start, end := 0, 0
		for line := range strings.Lines(text) {
			end += len(line)
			body := strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
			if backslashes := len(body) - len(strings.TrimRight(body, `\`)); backslashes%2 == 1 && end < len(text) {
				continue
			}
			if !yield(text[start:end]) {
				return
			}
			start = end
		}
	}
}

const lineLead = "\ufeff \t\r"

func sectionAfter(line, before string) string {
	if strings.HasPrefix(strings.TrimLeft(line, lineLead), "[") {
		return strings.TrimSpace(line)
	}
	return before
}

// cutHeader splits off the section header with which a line may start.
func cutHeader(line string) (header, rest string) {
	if !strings.HasPrefix(strings.TrimLeft(line, lineLead), "[") {
		return "", line
	}
	for at, quoted := 0, false; at < len(line); at++ {
		switch c := line[at]; {
		case c == '\\':
			at++
		case c == '"':
			quoted = !quoted
		case c == ']' && !quoted:
			return line[:at+1], line[at+1:]
		}
	}
	return "", line
}

func redactLine(line string) string {
	body := strings.TrimRight(line, "\r\n")
	joined := strings.NewReplacer("\\\r\n", "", "\\\n", "").Replace(body)
	shown := WithoutURLSecrets(joined)
	header, setting := cutHeader(shown)
	if isSecretSetting(setting) {
		shown = header + "\t# paddock hides a credential here"
	}
	if shown == joined {
		return line
	}
	return shown + line[len(body):]
}

// isSecretSetting also takes one that is commented out.
func isSecretSetting(setting string) bool {
	setting = strings.ToLower(setting)
	key, value, _ := strings.Cut(strings.TrimLeft(setting, lineLead+"#;"), "=")
	key, value = strings.TrimSpace(key), strings.Trim(value, " \t\"")
	if !slices.Contains([]string{"", "true", "false", "yes", "no", "on", "off", "0", "1"}, value) {
		for _, ending := range []string{"extraheader", "password", "passwd", "pass", "passphrase", "token", "secret", "apikey", "api-key"} {
			if strings.HasSuffix(key, ending) {
				return true
			}
		}
	}
	if userinfo, _, ok := strings.Cut(value, "@"); ok && key == "proxy" && !strings.Contains(value, "://") && strings.Contains(userinfo, ":") {
		return true
	}
	// Such as a helper that prints one. A variable or a format in its place is no secret.
	for _, sign := range []string{"password=", "token=", "authorization: ", "ghp_", "ghs_", "gho_", "github_pat_", "glpat-"} {
		for _, after := range strings.Split(setting, sign)[1:] {
			if after = strings.TrimLeft(after, `\"'`); after != "" && !strings.ContainsAny(after[:1], "$%` ") {
				return true
			}
		}
	}
	return false
}

// WithoutURLSecrets takes passwords, tokens in place of a user's name, and queries with a token out of each URL in text.
func WithoutURLSecrets(text string) string {
	var clean strings.Builder
	for {
		before, after, found := strings.Cut(text, "://")
		clean.WriteString(before)
		if !found {
			return clean.String()
		}
		clean.WriteString("://")
		end := strings.IndexAny(after+" ", "/ \t\r\n")
		if at := strings.LastIndexByte(after[:end], '@'); at >= 0 && isSecretUser(before, after[:at], after[end:]) {
			after = after[at+1:]
		}
		end = strings.IndexAny(after+" ", " \t\r\n\"")
		if address, query, ok := strings.Cut(after[:end], "?"); ok && isSecretQuery(query) {
			after = address + after[end:]
		}
		text = after
	}
}

// isSecretUser spares the account names that some hosts put in every clone's URL.
func isSecretUser(scheme, userinfo, path string) bool {
	const longestName = 15
	switch {
	case strings.Contains(userinfo, ":"):
		return true
	case strings.HasSuffix(scheme, "ssh"), strings.HasPrefix(path, "/"+userinfo+"/"):
		return false
	}
	return len(userinfo) > longestName || strings.Trim(userinfo, "abcdefghijklmnopqrstuvwxyz.") != "" ||
		strings.Contains(userinfo, "token") || strings.Contains(userinfo, "secret")
}

func isSecretQuery(query string) bool {
	query = strings.ToLower(query)
	return slices.ContainsFunc([]string{"token=", "key=", "secret=", "password=", "sig=", "signature="}, func(sign string) bool { return strings.Contains(query, sign) })
}
