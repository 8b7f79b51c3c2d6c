package policy

import (
	"fmt"
	"strconv"
	"strings"
)

// tomlString quotes s for a line that a person will paste into a policy.
func tomlString(s string) string {
	var b strings.Builder
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			b.WriteString(`\` + string(r))
		case !strconv.IsPrint(r):
			fmt.Fprintf(&b, `\U%08X`, r)
		default:
			b.WriteRune(r)
		}
	}
	return `"` + b.String() + `"`
}

// shellWord quotes s for a command that a person or an agent will paste into a shell.
func shellWord(s string) string {
	needsQuotes := func(r rune) bool { return !isWordRune(r) && !strings.ContainsRune("-./@+=:,", r) }
	if s != "" && !strings.ContainsFunc(s, needsQuotes) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

func isWordRune(r rune) bool {
	return r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}
