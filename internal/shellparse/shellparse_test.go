package shellparse

import (
	"errors"
	"runtime/debug"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"
)

func TestDeepCodeIsRefusedOnASmallStack(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(32 << 20))
	for _, shape := range [][3]string{
		{"$(", "a", ")"}, {"{ ", "a", ";}"}, {"( ", "a", " )"}, {"${a:-", "b", "}"}, {"if a; then ", "b", "; fi"},
		{"\"$(", "a", ")\""}, {"a <(", "b", ")"}, {"a|", "a", ""}, {"a&&", "a", ""}, {"$((1+", "1", "))"},
	} {
		nested := func(levels int) string {
			return "first\n" + strings.Repeat(shape[0], levels) + shape[1] + strings.Repeat(shape[2], levels)
		}
		if stmts, err := Statements(nested(100), syntax.LangBash); err != nil || len(stmts) != 2 {
			t.Errorf("%q 100 deep: %v", shape, err)
		}
		if stmts, err := Statements(nested(20_000), syntax.LangBash); !errors.Is(err, ErrTooDeep) || len(stmts) != 1 {
			t.Errorf("%q 20,000 deep: %d statements, %v", shape, len(stmts), err)
		}
	}
}
