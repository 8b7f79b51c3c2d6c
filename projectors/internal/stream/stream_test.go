package stream

import (
	"slices"
	"strings"
	"testing"
)

func TestAnOversizedLineCostsOnlyItself(t *testing.T) {
	input := "{\"a\":1}\n{\"big\":\"" + strings.Repeat("x", MaxLine) + "\"}\n[1]\n\n{\"b\":2}"
	var lines []string
	err := Each(strings.NewReader(input), func(line []byte) { lines = append(lines, string(line)) })
	if want := []string{"{\"a\":1}\n", `{"b":2}`}; err != nil || !slices.Equal(lines, want) {
		t.Errorf("got %.40q, %v", lines, err)
	}
}
