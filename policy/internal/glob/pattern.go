// Package glob parses path patterns and matches a path against many at once.
package glob

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	maxLength       = 4096
	maxAlternatives = 64
)

// Pattern is an absolute pattern: a literal base, then components from the first wildcard on.
type Pattern struct {
	Base string
	Rest []string
}

// Literal reports whether the pattern names one path.
func (p Pattern) Literal() bool { return len(p.Rest) == 0 }

// Clean checks a pattern as a person wrote it and returns its plain spelling.
func Clean(text string) (string, error) {
	switch {
	case text == "":
		return "", errors.New(`it is empty; write "." for the whole project`)
	case len(text) > maxLength:
		return "", fmt.Errorf("it is longer than %d bytes", maxLength)
	case strings.ContainsRune(text, 0):
		return "", errors.New("it contains a NUL character; remove it")
	case text[0] == '~' && text != "~" && !strings.HasPrefix(text, "~/"):
		return "", errors.New(`only "~/" is expanded; write an absolute path, or start with "./" for a name in the project`)
	case text[0] == '$':
		return "", errors.New(`variables are not expanded; write "~/" for HOME, or start with "./" for a name in the project`)
	case hasWindowsSeparator(text):
		return "", errors.New(`a backslash only escapes a wildcard; separate folders with "/"`)
	case !doublestar.ValidatePattern(text):
		return "", errors.New(`a "[" or "{" is not closed; close it, or escape it with a backslash`)
	}
	if climbsAfterWildcard(text) {
		return "", errors.New(`".." after a wildcard has no meaning; remove it`)
	}
	clean := cleanKeepingAnchor(text)
	alternatives := expand(clean)
	if len(alternatives) > maxAlternatives {
		return "", fmt.Errorf("its braces give more than %d alternatives; split it up", maxAlternatives)
	}
	for _, alternative := range alternatives {
		if alternative == "" || climbsAfterWildcard(alternative) || !validComponents(alternative) {
			return "", errors.New("its braces or brackets do not give a path; write each path on its own")
		}
	}
	return clean, nil
}

func validComponents(text string) bool {
	for component := range strings.SplitSeq(text, "/") {
		if !doublestar.ValidatePattern(component) {
			return false
		}
	}
	return true
}

func cleanKeepingAnchor(text string) string {
	if rest, ok := strings.CutPrefix(text, "~/"); ok {
		return strings.TrimSuffix("~/"+path.Clean("./"+rest), "/.")
	}
	clean := path.Clean(text)
	if text != "~" && strings.ContainsAny(clean[:1], "~$! \t") {
		return "./" + clean
	}
	return clean
}

func hasWindowsSeparator(text string) bool {
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' {
			if i++; i == len(text) || !strings.ContainsRune(`*?[]{},\!-^ `, rune(text[i])) {
				return true
			}
		}
	}
	return false
}

func climbsAfterWildcard(text string) bool {
	wild := false
	for component := range strings.SplitSeq(text, "/") {
		if wild && component == ".." {
			return true
		}
		wild = wild || isWild(component)
	}
	return false
}

// expand multiplies out braces, and gives up soon after passing maxAlternatives.
func expand(text string) []string {
	var done []string
	for todo := []string{text}; len(todo) > 0 && len(done) <= maxAlternatives; {
		next := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		cuts := firstBraces(next)
		if cuts == nil {
			done = append(done, next)
		}
		for i := len(cuts) - 1; i > 0; i-- {
			todo = append(todo, next[:cuts[0]]+next[cuts[i-1]+1:cuts[i]]+next[cuts[len(cuts)-1]+1:])
		}
	}
	return done
}

// firstBraces returns the offsets of the first group's braces and commas.
func firstBraces(text string) []int {
	var cuts []int
	depth, inClass := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case inClass || c == '[':
			inClass = c != ']'
		case c == '{':
			if depth++; depth == 1 {
				cuts = append(cuts, i)
			}
		case c == ',' && depth == 1:
			cuts = append(cuts, i)
		case c == '}' && depth > 0:
			if depth--; depth == 0 {
				return append(cuts, i)
			}
		}
	}
	return nil
}

// Count returns how many patterns the braces in text stand for.
func Count(text string) int { return len(expand(text)) }

// Locate places a clean pattern. project and home are data: no character in them is special.
func Locate(text, project, home string) []Pattern {
	var patterns []Pattern
	for _, alternative := range expand(text) {
		patterns = append(patterns, locate(alternative, project, home))
	}
	return patterns
}

func locate(text, project, home string) Pattern {
	root, text := anchor(text, project, home)
	var literal, rest []string
	for component := range strings.SplitSeq(text, "/") {
		switch {
		case component == "" || component == ".":
		case rest == nil && !isWild(component):
			literal = append(literal, unescape(component))
		case component != "**" || rest == nil || rest[len(rest)-1] != "**":
			rest = append(rest, component)
		}
	}
	// A folder covers what is under it, so a final ** adds nothing.
	if n := len(rest); n > 0 && rest[n-1] == "**" {
		rest = rest[:n-1]
	}
	return Pattern{Base: path.Join("/", root, strings.Join(literal, "/")), Rest: rest}
}

// Absolute places a path that is not a pattern.
func Absolute(text, project, home string) string {
	root, text := anchor(text, project, home)
	return path.Join("/", root, text)
}

func anchor(text, project, home string) (root, rest string) {
	switch {
	case text == "~" || strings.HasPrefix(text, "~/"):
		return home, text[1:]
	case strings.HasPrefix(text, "/"):
		return "/", text
	}
	return project, text
}

func isWild(component string) bool {
	for i := 0; i < len(component); i++ {
		switch component[i] {
		case '\\':
			i++
		case '*', '?', '[':
			return true
		}
	}
	return false
}

func unescape(component string) string {
	if !strings.Contains(component, `\`) {
		return component
	}
	var b strings.Builder
	for i := 0; i < len(component); i++ {
		if component[i] == '\\' && i+1 < len(component) {
			i++
		}
		b.WriteByte(component[i])
	}
	return b.String()
}

// Escape returns the pattern that matches exactly name.
func Escape(name string) string {
	var b strings.Builder
	for i := range len(name) {
		if strings.IndexByte(`*?[]{}\`, name[i]) >= 0 {
			b.WriteByte('\\')
		}
		b.WriteByte(name[i])
	}
	return b.String()
}

// Depth counts the components of a clean absolute path, the root being the first.
func Depth(name string) int {
	if name == "/" {
		return 1
	}
	return 1 + strings.Count(name, "/")
}
