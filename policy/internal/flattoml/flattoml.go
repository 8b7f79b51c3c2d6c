// Package flattoml reads TOML as a flat list of dotted keys that remember their lines.
package flattoml

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// Kind is the type of a value.
type Kind int

// The kinds of value. Other is a date or a nested list or table, which no key takes.
const (
	Other Kind = iota
	Table
	List
	String
	Number
	Bool
)

// Value is a scalar, a list of scalars, or the start of a table.
type Value struct {
	Kind  Kind
	Text  string
	Items []Value
	Line  int
}

// Entry is a value under its full key.
type Entry struct {
	Key []string
	Value
}

// Error is a syntax error.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

const maxKeyDepth = 8

type reader struct {
	newlines []int
	entries  []Entry
}

// Read flattens decoded text. With an error it returns the entries that came before it.
func Read(text []byte) ([]Entry, *Error) {
	var r reader
	for i, c := range text {
		if c == '\n' {
			r.newlines = append(r.newlines, i)
		}
	}
	var parser unstable.Parser
	parser.Reset(text)
	var table []string
	for parser.NextExpression() {
		node := parser.Expression()
		if node.Kind == unstable.KeyValue {
			r.keyValue(table, node)
			continue
		}
		key, line := r.key(nil, node)
		if node.Kind == unstable.ArrayTable {
			return r.entries, &Error{line, "a policy has no [[arrays of tables]]; use single brackets"}
		}
		table = key
		r.entries = append(r.entries, Entry{key, Value{Kind: Table, Line: line}})
	}
	if err := parser.Error(); err != nil {
		offset := len(text)
		if syntax, ok := errors.AsType[*unstable.ParserError](err); ok && len(syntax.Highlight) > 0 {
			offset = cap(text) - cap(syntax.Highlight)
		}
		line := r.line(min(offset, len(text)-1))
		return r.entries, &Error{line, err.Error() + "; " + hint(text, line)}
	}
	return r.entries, nil
}

func hint(text []byte, line int) string {
	source := string(bytes.SplitN(text, []byte("\n"), line+1)[line-1])
	switch {
	case strings.ContainsAny(source, "“”‘’„"):
		return "replace the curly quotes with straight ones"
	case strings.ContainsAny(source, "\u00a0\u200b\u202f\u3000\ufeff"):
		return "replace the invisible or non-breaking space with a plain one"
	case strings.ToValidUTF8(source, "") != source || strings.Contains(source, "\x00"):
		return "save the file as UTF-8"
	case strings.Contains(source, `\`):
		return `separate folders with "/", and put a pattern with a backslash in 'single quotes'`
	}
	return `write key = "text" or key = ["one", "two"]`
}

func (r *reader) line(offset int) int {
	before, _ := slices.BinarySearch(r.newlines, offset)
	return before + 1
}

// key cuts an absurdly long key short, which leaves it unknown and keeps the work linear.
func (r *reader) key(prefix []string, node *unstable.Node) (key []string, line int) {
	key = slices.Clone(prefix)
	for parts := node.Key(); parts.Next(); {
		line = r.line(int(parts.Node().Raw.Offset))
		if len(key) < maxKeyDepth {
			key = append(key, string(parts.Node().Data))
		}
	}
	return key, line
}

func (r *reader) keyValue(table []string, node *unstable.Node) {
	key, line := r.key(table, node)
	value := r.scalar(node.Value(), line)
	children := node.Value().Children()
	switch node.Value().Kind {
	case unstable.InlineTable:
		r.entries = append(r.entries, Entry{key, Value{Kind: Table, Line: line}})
		for children.Next() {
			r.keyValue(key, children.Node())
		}
		return
	case unstable.Array:
		value.Kind = List
		for children.Next() {
			value.Items = append(value.Items, r.scalar(children.Node(), line))
		}
	}
	r.entries = append(r.entries, Entry{key, value})
}

func (r *reader) scalar(node *unstable.Node, line int) Value {
	value := Value{Text: string(node.Data), Line: line}
	switch node.Kind {
	case unstable.String:
		value.Kind, value.Line = String, r.line(int(node.Raw.Offset))
	case unstable.Integer, unstable.Float:
		value.Kind, value.Text = Number, strings.ReplaceAll(value.Text, "_", "")
	case unstable.Bool:
		value.Kind = Bool
	}
	return value
}
