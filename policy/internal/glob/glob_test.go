package glob

import (
	"math/rand/v2"
	"path"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
)

func pick(r *rand.Rand, most int, parts ...string) string {
	picked := make([]string, 1+r.IntN(most))
	for i := range picked {
		picked[i] = parts[r.IntN(len(parts))]
	}
	return strings.Join(picked, "/")
}

func TestTrieAgreesWithDoublestar(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		var trie Trie[int]
		texts := make([]string, 4)
		for i := range texts {
			texts[i] = pick(r, 4, "a", "b", "ab", "*", "**", "a*", "*b", "?", "[!a]", "{a,b/a}", `\*`) + "/" + pick(r, 1, "a", "*b", "?")
			for _, pattern := range Locate(texts[i], "/p", "/h") {
				trie.Add(pattern, 1, i)
			}
		}
		for range 20 {
			name := pick(r, 6, "a", "b", "ab", "c")
			got := make([]bool, len(texts))
			trie.Match("/p/"+name, func(i int) { got[i] = true })
			for i, text := range texts {
				want := false
				for dir := name; dir != "."; dir = path.Dir(dir) {
					want = want || doublestar.MatchUnvalidated(text, dir)
				}
				if got[i] != want {
					t.Fatalf("%s on %s: got %v", text, name, got[i])
				}
			}
		}
	}
}

func TestManyRecursiveWildcardsDoNotBacktrack(t *testing.T) {
	var trie Trie[bool]
	trie.Add(Locate(strings.Repeat("**/a/", 200)+"b", "/p", "/h")[0], 1, true)
	for last, want := range map[string]bool{"b": true, "c": false} {
		got := false
		trie.Match("/p/"+strings.Repeat("a/", 400)+last, func(bool) { got = true })
		if got != want {
			t.Errorf("%s: got %v", last, got)
		}
	}
}
