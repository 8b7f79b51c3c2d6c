package shell

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/paddock-sandbox/paddock/projectors/internal/filetree"
)

const (
	maxFields = 1024 // that one word may expand to before it counts as computed
	pipePath  = "/dev/fd/63"
)

// A field is a word being expanded: its text, and the same as a pattern with the quoted parts escaped.
type field struct {
	text, pattern string
	quoted        bool
}

func (f *field) add(text string, quoted bool) {
	if len(f.text)+len(text) > maxWord {
		text = Unknown
	}
	f.text += text
	if quoted {
		f.quoted = true
		for _, special := range []string{`\`, "*", "?", "["} {
			text = strings.ReplaceAll(text, special, `\`+special)
		}
	}
	f.pattern += text
}

// fields expands words as the shell does for a command's arguments.
func (c *call) fields(words []*syntax.Word) []string {
	var out []string
	for _, word := range words {
		c.substitutions(word, c.state)
		split := &syntax.Word{Parts: slices.Clone(word.Parts)}
		syntax.SplitBraces(split)
		for _, parts := range c.braces(split.Parts) {
			for _, f := range c.expand(parts, true) {
				out = append(out, c.glob(f)...)
			}
		}
	}
	return out
}

// text expands a word into one string, as in an assignment.
func (c *call) text(word *syntax.Word) string {
	if word == nil {
		return ""
	}
	c.substitutions(word, c.state)
	return c.expand(word.Parts, false)[0].text
}

func (c *call) braces(parts []syntax.WordPart) [][]syntax.WordPart {
	at := slices.IndexFunc(parts, func(part syntax.WordPart) bool { _, ok := part.(*syntax.BraceExp); return ok })
	if at < 0 {
		return [][]syntax.WordPart{parts}
	}
	unknown := [][]syntax.WordPart{{&syntax.Lit{Value: Unknown}}}
	brace := parts[at].(*syntax.BraceExp)
	choices := brace.Elems
	if brace.Sequence {
		if choices = sequence(brace.Elems); choices == nil {
			return unknown
		}
	}
	var out [][]syntax.WordPart
	for _, choice := range choices {
		if len(out) > maxFields || !c.spend(1+len(parts)/8) {
			return unknown
		}
		out = append(out, c.braces(slices.Concat(parts[:at], choice.Parts, parts[at+1:]))...)
	}
	return out
}

// sequence expands a short, plain {1..9}.
func sequence(bounds []*syntax.Word) []*syntax.Word {
	from, err1 := strconv.ParseUint(bounds[0].Lit(), 10, 16)
	to, err2 := strconv.ParseUint(bounds[1].Lit(), 10, 16)
	padded := slices.ContainsFunc(bounds, func(w *syntax.Word) bool { return len(w.Lit()) > 1 && w.Lit()[0] == '0' })
	if len(bounds) != 2 || err1 != nil || err2 != nil || padded || to < from || to-from > maxUnrolled {
		return nil
	}
	var words []*syntax.Word
	for n := from; n <= to; n++ {
		words = append(words, &syntax.Word{Parts: []syntax.WordPart{&syntax.Lit{Value: strconv.FormatUint(n, 10)}}})
	}
	return words
}

func (c *call) expand(parts []syntax.WordPart, split bool) []field {
	out := []field{{}}
	for i, part := range parts {
		last := &out[len(out)-1]
		if !c.spend(len(last.text) / 4096) {
			return []field{{text: Unknown}}
		}
		switch part := part.(type) {
		case *syntax.Lit:
			text := part.Value
			if i == 0 && strings.HasPrefix(text, "~") {
				user, _, _ := strings.Cut(text, "/")
				if text = text[len(user):]; user == "~" {
					last.add(c.variable("HOME"), true)
				} else {
					last.add(Unknown, true)
				}
			}
			addUnquoted(last, text)
		case *syntax.SglQuoted:
			if part.Dollar {
				last.add(ansiC(part.Value), true)
			} else {
				last.add(part.Value, true)
			}
		case *syntax.DblQuoted:
			last.add(c.quoted(part.Parts, "$`\"\\"), true)
		default:
			value := c.value(part)
			if !split {
				last.add(value, true)
				continue
			}
			for n, piece := range strings.Split(strings.NewReplacer("\t", " ", "\n", " ").Replace(value), " ") {
				if n > 0 {
					out = append(out, field{})
				}
				out[len(out)-1].add(piece, false)
			}
		}
	}
	if split {
		out = slices.DeleteFunc(out, func(f field) bool { return f.text == "" && !f.quoted })
	}
	return out
}

func addUnquoted(f *field, text string) {
	var plain, pattern strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) {
			i++
			if text[i] != '/' {
				pattern.WriteByte('\\')
			}
		}
		plain.WriteByte(text[i])
		pattern.WriteByte(text[i])
	}
	f.text += plain.String()
	f.pattern += pattern.String()
}

// quoted expands the inside of double quotes or of a here-document.
func (c *call) quoted(parts []syntax.WordPart, escapable string) string {
	var out strings.Builder
	for _, part := range parts {
		lit, ok := part.(*syntax.Lit)
		if out.Len() > maxWord {
			return Unknown
		}
		if !ok {
			out.WriteString(c.value(part))
			continue
		}
		for i, text := 0, lit.Value; i < len(text); i++ {
			if text[i] == '\\' && i+1 < len(text) && strings.IndexByte(escapable, text[i+1]) >= 0 {
				i++
			}
			out.WriteByte(text[i])
		}
	}
	return out.String()
}

// ansiC decodes $'...' where Go spells the escapes alike.
func ansiC(text string) string {
	var out strings.Builder
	for text != "" {
		if text[0] != '\\' {
			out.WriteByte(text[0])
			text = text[1:]
			continue
		}
		r, wide, rest, err := strconv.UnquoteChar(text, '\'')
		if err != nil {
			return Unknown
		}
		if text = rest; wide {
			out.WriteRune(r)
		} else {
			out.WriteByte(byte(r))
		}
	}
	return out.String()
}

// value is what an expansion gives.
func (c *call) value(part syntax.WordPart) string {
	switch part := part.(type) {
	case *syntax.ParamExp:
		if part.Param == nil || part.Excl || part.Length || part.Index != nil || part.Slice != nil || part.Repl != nil {
			return Unknown
		}
		if part.Exp == nil || part.Exp.Op == syntax.DefaultUnsetOrNull || part.Exp.Op == syntax.DefaultUnset {
			value := c.variable(part.Param.Value)
			c.spend(len(value) / 256)
			return value
		}
	case *syntax.ProcSubst:
		return pipePath
	case *syntax.CmdSubst:
		return c.output(part)
	}
	return Unknown
}

func (c *call) variable(name string) string {
	if _, set := c.state.vars[name]; name == "PWD" && !set {
		return c.dir
	}
	if c.untracked {
		return Unknown
	}
	return c.state.get(name)
}

// output knows the few substitutions that usually name a path.
func (c *call) output(subst *syntax.CmdSubst) string {
	if len(subst.Stmts) != 1 || len(subst.Stmts[0].Redirs) > 0 || len(c.functions) > 0 {
		return Unknown
	}
	simple, ok := subst.Stmts[0].Cmd.(*syntax.CallExpr)
	if !ok || len(simple.Assigns) > 0 {
		return Unknown
	}
	var words []string
	for _, arg := range simple.Args {
		words = append(words, arg.Lit())
	}
	switch strings.Join(words, " ") {
	case "pwd":
		return c.dir
	case "mktemp":
		return c.variable("TMPDIR") + "/tmp.XXXXXXXXXX"
	case "mktemp -d":
		dir := c.variable("TMPDIR") + "/tmp.dXXXXXXXXX"
		c.made[dir] = true
		return dir
	case "git rev-parse --show-toplevel":
		return c.topLevel()
	}
	return Unknown
}

// glob matches a field against the files that exist now.
func (c *call) glob(f field) []string {
	if computed(f.text) || !hasWildcard(f.pattern) {
		return []string{f.text}
	}
	if !path.IsAbs(f.text) && computed(c.dir) || strings.Contains(f.pattern, "[:") || strings.Contains(f.pattern, "**") {
		return []string{Unknown}
	}
	matches, looked := []string{""}, 0
	for component := range strings.SplitAfterSeq(strings.ReplaceAll(f.pattern, "[!", "[^"), "/") {
		pattern, _ := strings.CutSuffix(component, "/")
		var next []string
		for _, dir := range matches {
			if !hasWildcard(pattern) {
				var literal field
				addUnquoted(&literal, component)
				next = append(next, dir+literal.text)
				continue
			}
			entries := c.Tree.List(filetree.Join(c.dir, dir))
			if looked += 1 + len(entries); looked > 8*maxFields || !c.spend(1+len(entries)/64) {
				return []string{Unknown}
			}
			for _, entry := range entries {
				matched, err := path.Match(pattern, entry.Name())
				if err != nil && strings.Contains(pattern, "]") {
					return []string{Unknown} // a bracket that only the shell understands
				}
				if matched && (entry.Name()[0] != '.' || pattern[0] == '.') {
					next = append(next, dir+entry.Name()+component[len(pattern):])
				}
			}
		}
		if matches = next; len(matches) > maxFields {
			return []string{Unknown}
		}
	}
	matches = slices.DeleteFunc(matches, func(match string) bool { return !c.Tree.Exists(filetree.Join(c.dir, match)) })
	if len(matches) == 0 {
		return []string{f.text}
	}
	return matches
}

func hasWildcard(pattern string) bool {
	for i := 0; i < len(pattern); i++ {
		switch pattern[i] {
		case '\\':
			i++
		case '*', '?':
			return true
		case '[':
			if strings.Contains(pattern[i:], "]") {
				return true
			}
		}
	}
	return false
}
