package endpoint

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

const (
	anyMethod = "*"
	anyPath   = "/**"
	// wildcard stands for a pattern's "*", so that a decoded "%2A" stays a plain character.
	// No reading of a request's path holds it.
	wildcard = "\x00"
)

// Rule is an entry of network.allow or network.deny.
type Rule struct {
	Pattern
	// Requests is nil when the entry is about the whole host.
	Requests *Requests
}

// Requests is a method and a pattern of paths.
type Requests struct {
	method, path string
	readings     Path
}

// Registries names a group of hosts. No host can be spelt like it, so as a Pattern it matches none.
const Registries = "@registries"

// ParseRule reads "host[:port]", "METHOD host[:port][/path]" or the name of a group.
func ParseRule(text string) (Rule, error) {
	if strings.EqualFold(text, Registries) {
		return Rule{Pattern: Pattern{Host: Registries}}, nil
	} else if strings.HasPrefix(text, "@") {
		return Rule{}, fmt.Errorf("there is no such group of hosts; the only one is %q", Registries)
	}
	words := strings.Fields(text)
	if len(words) < 2 {
		host, err := Parse(text)
		if name, path, _ := strings.Cut(text, "/"); path != "" && !strings.Contains(text, "://") {
			if host, bad := Parse(name); bad == nil && !looksLikeRange(host, path) {
				err = fmt.Errorf(`a path needs a method; write %q, or "*" for every method`, "GET "+text)
			}
		}
		return Rule{Pattern: host}, err
	}
	method := strings.ToUpper(words[0])
	if len(words) > 2 || !slices.Contains(methods(), method) {
		return Rule{}, errors.New(`it is not a host, nor one HTTP method and a place; write "example.com" or "GET example.com/path/**", with %20 for a space`)
	}
	if scheme, rest, isURL := strings.Cut(words[1], "://"); isURL && !strings.Contains(scheme, "/") {
		host, path, _ := strings.Cut(rest, "/")
		return Rule{}, fmt.Errorf("a rule has no scheme; write %q", method+" "+strings.TrimSuffix(host[strings.LastIndex(host, "@")+1:]+"/"+path, "/"))
	}
	name, path, hasPath := strings.Cut(words[1], "/")
	host, err := Parse(name)
	if err != nil {
		return Rule{}, err
	}
	if path = "/" + path; !hasPath {
		path = anyPath
	}
	readings, err := readPattern(path)
	return Rule{host, &Requests{method, path, readings}}, err
}

func looksLikeRange(host Pattern, path string) bool {
	_, isAddress := Address(host.Host)
	return isAddress && strings.Trim(path, "0123456789") == ""
}

// methods is a closed list, since a misspelt one in a deny would quietly stop nothing.
func methods() []string {
	return strings.Fields(anyMethod + ` GET HEAD POST PUT PATCH DELETE OPTIONS QUERY PURGE LINK UNLINK SEARCH REPORT
		PROPFIND PROPPATCH MKCOL MKCALENDAR COPY MOVE LOCK UNLOCK`)
}

// Method returns the word for a request's method in a rule that covers it.
func Method(method string) string {
	if method = strings.ToUpper(method); slices.Contains(methods(), method) {
		return method
	}
	return anyMethod
}

func readPattern(path string) (Path, error) {
	if strings.ContainsAny(path, "?#") {
		return nil, errors.New(`a rule does not judge the query; remove what follows the path`)
	}
	if strings.ContainsAny(path, `{}[]\`) {
		return nil, errors.New(`a request's path has only the wildcards "*" and "**"; write one rule for each choice`)
	}
	var readings Path
	if ReadPath(path) != nil {
		readings = readPath(strings.ReplaceAll(path, "*", wildcard), func(r rune) bool { return r != 0 && unicode.IsControl(r) })
	}
	if readings == nil {
		return nil, errors.New(`servers differ on what its path means; write it without "." or ".." segments and control characters, in at most 8 KiB`)
	}
	for _, segment := range readings[0] {
		if segment != wildcard+wildcard && strings.Contains(segment, wildcard+wildcard) {
			return nil, errors.New(`"**" stands for whole segments; write "/**/" between two, or "*" within one`)
		}
	}
	return readings, nil
}

// EscapePath spells a path as the pattern that matches it alone.
func EscapePath(sent string) string {
	var escaped strings.Builder
	for _, c := range []byte(sent) {
		if c <= ' ' || c > '~' || strings.IndexByte(`*?#{}[]\`, c) >= 0 {
			fmt.Fprintf(&escaped, "%%%02X", c)
		} else {
			escaped.WriteByte(c)
		}
	}
	return escaped.String()
}

func (r Rule) String() string {
	if r.Requests == nil {
		return r.Pattern.String()
	}
	return r.Requests.method + " " + r.Pattern.String() + r.Requests.path
}

// hasMethod lets GET stand for HEAD too, which is GET without the body.
func (r *Requests) hasMethod(method string) bool {
	return r.method == anyMethod || r.method == method || r.method == "GET" && method == "HEAD"
}

// Surely reports whether a request is one of these however the server reads it. That is what
// it takes to permit one.
func (r *Requests) Surely(method string, path Path) bool {
	if !r.hasMethod(method) || r.path == anyPath {
		return r.hasMethod(method)
	}
	return path != nil && !slices.ContainsFunc(path, func(read reading) bool { return !r.matches(read, false) })
}

// Possibly reports whether any server might take a request for one of these, also one that
// ignores case. That is enough to refuse it.
func (r *Requests) Possibly(method string, path Path) bool {
	return r.hasMethod(method) && (path == nil || slices.ContainsFunc(path, func(read reading) bool { return r.matches(read, true) }))
}

func (r *Requests) matches(path reading, ignoreCase bool) bool {
	return slices.ContainsFunc(r.readings, func(pattern reading) bool { return pattern.matches(path, ignoreCase) })
}

// Cover reports whether these are shown to include all of other. Nil stands for every request.
func (r *Requests) Cover(other *Requests) bool {
	switch {
	case r == nil || other == nil:
		return r == nil
	case !r.hasMethod(other.method):
		return false
	case !strings.Contains(other.path, "*"):
		return r.Surely(other.method, other.readings)
	}
	above, isTree := strings.CutSuffix(r.path, "**")
	return r.path == other.path || isTree && strings.HasPrefix(other.path, above)
}
