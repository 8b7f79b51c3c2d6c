package versions

import (
	"fmt"
	"strings"

	"github.com/bits-and-blooms/bloom/v3"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/gitpath"
)

const (
	// maxExact is how many paths, and how many files, are listed one by one.
	maxExact = 50_000
	// With these, a million further changes are confused with another path about once in a billion.
	overflowBits, overflowHashes = 256 << 20, 10
)

// overflow holds, in fixed memory, the facts about ordinary files that the lists have no room for.
// It never forgets one, and can only err towards blaming the run.
type overflow struct{ filter *bloom.BloomFilter }

// The kinds of fact.
const (
	wasPut     = "put "
	wasTouched = "touched "
	isLink     = "link "
	wasWritten = "file "
)

func (o *overflow) add(fact string) {
	if o.filter == nil {
		o.filter = bloom.New(overflowBits, overflowHashes)
	}
	o.filter.AddString(fact)
}

func (o *overflow) has(fact string) bool { return o.filter != nil && o.filter.TestString(fact) }

// fileFact says that the run wrote a file under this name, or for "" under any.
func fileFact(file Identity, name string) string {
	return fmt.Sprint(wasWritten, file.Inode, file.Born, name)
}

// isOrdinary reports whether the gate only ever asks about a path, and never needs to find it in a list.
func (w *Writes) isOrdinary(path string) bool {
	return !strings.Contains(strings.ToLower(path), "/.git") && !strings.Contains(path, "/objects/") &&
		!gitpath.MayMakeRepository(path) && !abspath.WithinAny(w.gitDirs, path)
}
