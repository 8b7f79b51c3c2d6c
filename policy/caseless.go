package policy

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/paddock-sandbox/paddock/policy/internal/glob"
)

// Where a file system ignores case, one file has many spellings. A deny then holds for all of
// them, while an allow still needs the spelling that it was written in.

// commonSpelling is the same for all paths that some file system takes to be one.
func commonSpelling(path string) string {
	var spelled strings.Builder
	for _, r := range path {
		switch {
		case invisible(r):
		case r >= utf8.RuneSelf && unicode.IsLetter(r):
			spelled.WriteString(norm.NFKD.String(string(r))) // takes ligatures apart
		default:
			spelled.WriteRune(r)
		}
	}
	return norm.NFC.String(strings.ReplaceAll(glob.Fold(spelled.String()), "ß", "ss"))
}

func invisible(r rune) bool {
	return r >= utf8.RuneSelf && unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// isAlias reports whether a name could stand for a quite different one: FAT and NTFS give a long
// name a short one such as PACKAG~1.JSO and drop final dots and spaces, and others skip invisible characters.
func isAlias(name string) bool {
	stem, extension, _ := strings.Cut(name, ".")
	tilde := strings.LastIndexByte(stem, '~')
	short := tilde >= 0 && tilde < len(stem)-1 && strings.Trim(stem[tilde+1:], "0123456789") == "" &&
		utf8.RuneCountInString(stem) <= 8 && utf8.RuneCountInString(extension) <= 3
	// Emoji and several scripts need their joiners.
	disguised := strings.ContainsFunc(name, invisible) && !strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf && !invisible(r) })
	return short || disguised || strings.HasSuffix(name, ".") || strings.HasSuffix(name, " ")
}

// throughAlias reports whether the path has an alias below the root that it lies in.
func (h *hits) throughAlias() bool {
	root := h.project
	if root == 0 {
		root = h.host
	}
	depth := 0
	for name := range strings.SplitSeq(h.path, "/") {
		if depth++; depth > root && isAlias(name) {
			return true
		}
	}
	return false
}

// addSpellings makes a denying mark hold for every spelling of its pattern.
func (m *matcher) addSpellings(k *mark) {
	if !m.facts.IgnoresCase {
		return
	}
	pattern := glob.Pattern{Base: commonSpelling(k.pattern.Base)}
	for _, component := range k.pattern.Rest {
		pattern.Rest = append(pattern.Rest, commonSpelling(component))
	}
	m.spellings.Add(pattern, k.kinds, k)
}

func (m *matcher) findSpellings(h *hits, withProtected bool) {
	h.below |= m.spellings.Match(commonSpelling(h.path), func(k *mark) {
		if k.kinds != isProtected {
			h.add(k)
		} else if withProtected {
			h.addProtected(k)
		}
	})
}

// fold is the spelling by which anchors are compared.
func (m *matcher) fold(path string) string {
	if m.facts.IgnoresCase {
		return commonSpelling(path)
	}
	return glob.Fold(path)
}

var caselessFiles = lack{
	"the file system ignores case, and a mask may cover only one spelling of a name",
	"Move the project or the denied files to a file system that tells capitals apart",
}
