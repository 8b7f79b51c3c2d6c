package glob

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
)

// Kinds is a set of bits that the caller defines, to ask what may match below a folder.
type Kinds uint32

// Trie holds patterns by component, so a match costs the path's length and not the number of
// patterns. A pattern matches a path if it matches the path or a folder above it. Once built, a
// Trie is safe for concurrent use.
type Trie[T any] struct {
	Fold bool // ignore case; set before the first Add
	root node[T]
}

type node[T any] struct {
	values   []T
	below    Kinds // of the patterns that end deeper
	literal  map[string]*node[T]
	wild     []edge[T]
	wildText map[string]*node[T]
	anyDepth *node[T] // what follows a **
	loops    bool     // this node is a **
}

// edge is a wildcard component. Its literal ends rule out most names cheaply.
type edge[T any] struct {
	text, prefix, suffix string
	to                   *node[T]
}

// Add stores value under the pattern.
func (t *Trie[T]) Add(p Pattern, kinds Kinds, value T) {
	n := &t.root
	for component := range strings.SplitSeq(p.Base, "/") {
		if component != "" {
			n.below |= kinds
			n = n.literalChild(t.folded(component))
		}
	}
	for _, component := range p.Rest {
		n.below |= kinds
		switch component = t.folded(component); {
		case component == "**":
			if n.anyDepth == nil {
				n.anyDepth = &node[T]{loops: true}
			}
			n = n.anyDepth
		case isWild(component):
			n = n.wildChild(component)
		default:
			n = n.literalChild(unescape(component))
		}
	}
	n.values = append(n.values, value)
}

func (n *node[T]) literalChild(name string) *node[T] {
	child := n.literal[name]
	if child == nil {
		if n.literal == nil {
			n.literal = map[string]*node[T]{}
		}
		child = &node[T]{}
		n.literal[name] = child
	}
	return child
}

func (n *node[T]) wildChild(text string) *node[T] {
	child := n.wildText[text]
	if child == nil {
		if n.wildText == nil {
			n.wildText = map[string]*node[T]{}
		}
		child = &node[T]{}
		n.wildText[text] = child
		const special = `*?[]\`
		n.wild = append(n.wild, edge[T]{
			text:   text,
			prefix: text[:strings.IndexAny(text, special)],
			suffix: text[strings.LastIndexAny(text, special)+1:],
			to:     child,
		})
	}
	return child
}

// matches also accepts the pattern's own text, so that "app/[id]" covers a folder of that name.
func (e *edge[T]) matches(name string) bool {
	return strings.HasSuffix(name, e.suffix) && strings.HasPrefix(name, e.prefix) &&
		(name == e.text || doublestar.MatchUnvalidated(e.text, name))
}

// Match calls visit with the value of each pattern that covers the clean absolute path, shallowest
// first. It returns the kinds of the patterns that could still match something below the path.
func (t *Trie[T]) Match(path string, visit func(T)) (below Kinds) {
	var first, second [12]*node[T]
	live, next := enter(first[:0], &t.root), second[:0]
	for _, value := range t.root.values {
		visit(value)
	}
	for path != "" && len(live) > 0 {
		var name string
		if name, path, _ = strings.Cut(path, "/"); name == "" {
			continue
		}
		if t.Fold && needsFolding(name) {
			var buffer [32]byte
			name = string(appendFolded(buffer[:0], name))
		}
		next = next[:0]
		for _, n := range live {
			if n.loops && !slices.Contains(next, n) {
				next = append(next, n)
			}
			if child := n.literal[name]; child != nil {
				next = enter(next, child)
			}
			for i := range n.wild {
				if n.wild[i].matches(name) {
					next = enter(next, n.wild[i].to)
				}
			}
		}
		for _, n := range next {
			for _, value := range n.values {
				visit(value)
			}
		}
		live, next = next, live
	}
	for _, n := range live {
		below |= n.below
	}
	return below
}

func enter[T any](live []*node[T], n *node[T]) []*node[T] {
	live = append(live, n)
	if n.anyDepth != nil && !slices.Contains(live, n.anyDepth) {
		live = append(live, n.anyDepth)
	}
	return live
}

func (t *Trie[T]) folded(name string) string {
	if t.Fold {
		return Fold(name)
	}
	return name
}

// Fold returns the spelling that a case-folding file system would compare.
func Fold(name string) string {
	if !needsFolding(name) {
		return name
	}
	return string(appendFolded(nil, name))
}

func needsFolding(name string) bool {
	for i := range len(name) {
		if c := name[i]; c >= utf8.RuneSelf || 'A' <= c && c <= 'Z' {
			return true
		}
	}
	return false
}

func appendFolded(to []byte, name string) []byte {
	for _, r := range name {
		to = utf8.AppendRune(to, unicode.ToLower(unicode.ToUpper(r)))
	}
	return to
}
