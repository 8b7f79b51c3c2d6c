// Package shellparse parses shell code that nobody has vouched for. The parser, and whatever walks
// its result, recurses as deep as the code is nested.
package shellparse

import (
	"errors"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// maxFrames allows for a few hundred levels of nesting.
	maxFrames = 5000
	// maxHeight bounds what the parser builds without recursing, such as a && b && c.
	maxHeight = 10_000
)

// ErrTooDeep is for code that no person or agent would write.
var ErrTooDeep = errors.New("it is nested or chained too deeply to follow")

// Statements returns those that come before the first error, which a shell would still run.
func Statements(code string, variant syntax.LangVariant) (stmts []*syntax.Stmt, failure error) {
	source := &shallowReader{Reader: strings.NewReader(code)}
	for stmt, err := range syntax.NewParser(syntax.Variant(variant)).StmtsSeq(source) {
		switch {
		case failure != nil:
		case err != nil:
			failure = err
		case tooHigh(stmt):
			failure = ErrTooDeep
		default:
			stmts = append(stmts, stmt)
		}
	}
	if source.tooDeep {
		failure = ErrTooDeep
	}
	return stmts, failure
}

// shallowReader stops feeding a parser that has gone too deep. That covers every construct at once,
// as the parser asks for a kilobyte at a time.
type shallowReader struct {
	*strings.Reader
	tooDeep bool
}

func (r *shallowReader) Read(p []byte) (int, error) {
	var frame [1]uintptr
	if r.tooDeep = r.tooDeep || runtime.Callers(maxFrames, frame[:]) > 0; r.tooDeep {
		return 0, ErrTooDeep
	}
	return r.Reader.Read(p)
}

func tooHigh(stmt *syntax.Stmt) (exceeded bool) {
	height := 0
	syntax.Walk(stmt, func(node syntax.Node) bool {
		if node == nil {
			height--
			return true
		}
		if exceeded = exceeded || height >= maxHeight; !exceeded {
			height++
		}
		return !exceeded
	})
	return exceeded
}
