package endpoint

import (
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

const (
	longestPath  = 8 << 10
	mostReadings = 64
)

// Path is every way in which servers are known to read the path of one request. They disagree on
// how often to decode it, on backslashes, on ";" and on empty segments. An ordinary path has one
// reading. It has none if it holds a dot segment or is otherwise too odd to follow.
type Path []reading

// reading is a path's segments.
type reading []string

// ReadPath takes a path as it is sent, without its query.
func ReadPath(sent string) Path {
	if strings.ContainsFunc(sent, unicode.IsControl) {
		return nil
	}
	return readPath(sent, unicode.IsControl)
}

func readPath(sent string, forbidden func(rune) bool) Path {
	if !strings.HasPrefix(sent, "/") || len(sent) > longestPath {
		return nil
	}
	var found Path
	texts := []string{decodePlain(sent)}
	for i := 0; i < len(texts); i++ {
		text := texts[i]
		segments := strings.Split(strings.TrimSuffix(text, "/"), "/")[1:]
		if len(texts) > mostReadings || !utf8.ValidString(text) || strings.ContainsFunc(text, forbidden) ||
			strings.Contains(strings.ToLower(text), "%u00") || slices.ContainsFunc(segments, onlyDots) {
			return nil
		}
		found = append(found, segments)
		for _, other := range rereadings(text) {
			if !slices.Contains(texts, other) {
				texts = append(texts, other)
			}
		}
	}
	return found
}

func onlyDots(segment string) bool {
	return strings.HasPrefix(segment, ".") && strings.Trim(segment, ". ") == ""
}

// rereadings applies each thing that some server does to a path before it routes.
func rereadings(text string) []string {
	beforeQuery := text
	if end := strings.IndexAny(text, "?#"); end >= 0 {
		beforeQuery = text[:end]
	}
	return []string{
		decodePlain(decode(text, "")),
		beforeQuery,
		strings.ReplaceAll(text, `\`, "/"),
		"/" + strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == '/' }), "/"),
		eachSegment(text, func(s string) string { s, _, _ = strings.Cut(s, ";"); return s }),
		eachSegment(text, func(s string) string { return strings.TrimRight(s, ". ") }),
		norm.NFKC.String(text),
	}
}

func eachSegment(text string, change func(string) string) string {
	segments := strings.Split(text, "/")
	for i, segment := range segments {
		segments[i] = change(segment)
	}
	return strings.Join(segments, "/")
}

// decodePlain decodes the escapes that change no path's structure.
func decodePlain(text string) string { return decode(text, `/\%;?#`) }

// decode undoes one level of escapes, except those of the bytes in keep. A stray % stays.
func decode(text, keep string) string {
	var plain strings.Builder
	for {
		before, after, found := strings.Cut(text, "%")
		plain.WriteString(before)
		if !found {
			return plain.String()
		}
		escape := "%" + after[:min(2, len(after))]
		switch char, err := url.PathUnescape(escape); {
		case err != nil:
			plain.WriteByte('%')
			text = after
		case strings.Contains(keep, char):
			plain.WriteString(strings.ToUpper(escape))
			text = after[2:]
		default:
			plain.WriteString(char)
			text = after[2:]
		}
	}
}

// matches compares a pattern's reading, in which wildcard stands for "*", with a path's.
func (pattern reading) matches(path reading, ignoreCase bool) bool {
	return matchRuns(pattern, path, wildcard+wildcard, func(wanted, segment string) bool {
		if ignoreCase {
			wanted, segment = fold(wanted), fold(segment)
		}
		return matchRuns([]byte(wanted), []byte(segment), wildcard[0], func(a, b byte) bool { return a == b })
	})
}

// fold goes by way of upper case, where a dotless i and a long s meet their ASCII twins.
func fold(text string) string { return strings.ToLower(strings.ToUpper(text)) }

// matchRuns matches item by item, with star standing for any run of items. It returns only to the
// latest star, so the time is at most the product of the lengths.
func matchRuns[T comparable](pattern, items []T, star T, same func(wanted, item T) bool) bool {
	p, i, afterStar, resume := 0, 0, -1, 0
	for i < len(items) {
		switch {
		case p < len(pattern) && pattern[p] == star:
			p++
			afterStar, resume = p, i
		case p < len(pattern) && same(pattern[p], items[i]):
			p, i = p+1, i+1
		case afterStar >= 0:
			resume++
			p, i = afterStar, resume
		default:
			return false
		}
	}
	return !slices.ContainsFunc(pattern[p:], func(wanted T) bool { return wanted != star })
}
