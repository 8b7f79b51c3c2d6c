package gate

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// git may store a file in another form than the work tree's. The gate works out the forms that
// depend on nothing but the content. It cannot for any other filter: that is a program, whose
// result depends on files that a sandbox can write.
//
// A sandbox can write attributes too. So each form is also limited to files that are plainly of
// its kind, and no attribute lets a sandbox put a garbled copy in place of an ordinary file.

const (
	attributesFile = ".gitattributes"
	pointerStart   = "version https://git-lfs.github.com/spec/v1\n"
	// maxConverted bounds the paths whose attributes are read. Beyond it a file counts only as it is.
	maxConverted = 500
)

// conversion is what a path's attributes make git do to its content, apart from line ends.
type conversion struct {
	ident            bool
	filter, encoding string
}

// doubt says why a file may differ from what git stores without having changed, or is "".
func (c conversion) doubt() string {
	if c.filter == "" {
		return ""
	}
	return fmt.Sprintf("git stores it through the filter %q, which the gate does not run", c.filter)
}

// pointerID is the id of the blob that git-lfs stores in place of the content.
func pointerID(content []byte, long bool) string {
	return blobID(fmt.Appendf(nil, "%soid sha256:%x\nsize %d\n", pointerStart, sha256.Sum256(content), len(content)), long)
}

// isEncoded reports whether content needs an encoding other than UTF-8 to be text.
func isEncoded(content []byte) bool { return !utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0 }

func mayConvert(content []byte) bool {
	return isEncoded(content) || bytes.Contains(content, []byte("$Id: "))
}

// expandedIdent is narrower than what git drops, which is any text up to the next "$".
var expandedIdent = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$Id: [0-9a-f]{40,64} \$`) })

// conversions reads the attributes of paths. attributesIn returns the content of one file of attributes.
func (g *git) conversions(paths []string, attributesIn func(name string) []byte) (map[string]conversion, error) {
	tree, err := os.MkdirTemp(g.dir, "attributes-")
	if err != nil {
		return nil, err
	}
	read, some := map[string]bool{}, false
	for _, p := range paths {
		for dir := path.Dir(p); !read[dir]; dir = path.Dir(dir) {
			read[dir] = true
			name := path.Join(dir, attributesFile)
			if content := attributesIn(name); len(content) > 0 {
				some = g.write(filepath.Join(filepath.Base(tree), name), string(content)) == nil || some
			}
		}
	}
	found := map[string]conversion{}
	if _, local := stampOf(g.dir + "/info/attributes"); len(paths) == 0 || !some && !local {
		return found, nil
	}
	out, err := g.with("GIT_WORK_TREE="+tree).run(nil, slices.Concat([]string{"-C", tree, "check-attr", "-z", "ident", "filter", "working-tree-encoding", "--"}, paths)...)
	for fields := strings.Split(out, "\x00"); len(fields) >= 3; fields = fields[3:] {
		c := found[fields[0]]
		switch name, value := fields[1], fields[2]; {
		case value == "unspecified" || value == "unset":
		case name == "ident":
			c.ident = value == "set"
		case name == "filter":
			c.filter = value
		default:
			c.encoding = value
		}
		found[fields[0]] = c
	}
	return found, err
}

// blob returns a small object's content, or nil.
func (g *git) blob(name string) []byte {
	out, err := g.run([]string{name}, "cat-file", "--batch=%(objecttype)")
	if content, ok := strings.CutPrefix(out, "blob\n"); ok && err == nil {
		return []byte(strings.TrimSuffix(content, "\n"))
	}
	return nil
}

// stored returns a file as git would store it in place of an older version, or as it is.
func (g *git) stored(f file, c conversion, older version) file {
	if c.filter == "lfs" && f.pointerID != "" && (older.absent() || bytes.HasPrefix(g.blob(older.id), []byte(pointerStart))) {
		f.id, f.unixID = f.pointerID, ""
		return f
	}
	if f.content == "" || c.encoding == "" && !c.ident {
		return f
	}
	content := []byte(f.content)
	if c.encoding != "" && isEncoded(content) {
		if content = g.decode(f.content, c.encoding); content == nil {
			return f
		}
	}
	if c.ident {
		content = expandedIdent().ReplaceAllLiteral(content, []byte("$Id$"))
	}
	f.id, f.unixID = contentIDs(content, g.repository.SHA256)
	return f
}

// decode has git turn content into UTF-8, and returns nil if it cannot.
func (g *git) decode(content, encoding string) []byte {
	if g.write("encoded", content) != nil || g.write("info/attributes", "encoded working-tree-encoding="+encoding+"\n") != nil {
		return nil
	}
	id, err := g.run(nil, "hash-object", "-w", "encoded")
	if err != nil {
		return nil
	}
	return g.blob(strings.TrimSpace(id))
}

// askable reports whether a path can be put to git on a line, and made below a folder of the gate's.
func askable(path string) bool { return filepath.IsLocal(path) && !strings.ContainsAny(path, "\r\n") }

// inStoredForm clears content that a protected file has had, in the form that git stores.
// Only attributes from before the run count.
func (a *audit) inStoredForm() (func(suspect) bool, error) {
	wanted := map[string]bool{}
	for _, s := range a.suspects {
		if s.kind != fetched && !s.to.absent() && len(wanted) < maxConverted && askable(s.path) {
			wanted[s.path] = true
		}
	}
	untouched := func(path string) (content []byte, ok bool) {
		content, err := gitrepo.ReadRegular(path, maxPlanBytes)
		return content, err == nil && !changedSince(path, a.started)
	}
	if content, ok := untouched(a.shared.CommonDir + "/info/attributes"); ok {
		if err := a.git.write("info/attributes", string(content)); err != nil {
			return nil, err
		}
	}
	head := a.checkouts[0].old.resolve("HEAD", a.shared.old)
	plain := map[string]bool{}
	var err error
	a.conversions, err = a.git.conversions(slices.Sorted(maps.Keys(wanted)), func(name string) []byte {
		content, ok := untouched(filepath.Join(a.root, name))
		switch {
		case ok:
			return content
		case head == "":
			return nil
		}
		return a.git.blob(head + ":" + name)
	})
	for p, c := range a.conversions {
		// A commit without a parent can add any file anew, so a suspect's own older version is not enough.
		if c.filter == "lfs" && head != "" {
			if held := a.git.blob(head + ":" + p); held != nil && !bytes.HasPrefix(held, []byte(pointerStart)) {
				plain[p] = true
			}
		}
	}
	return func(s suspect) bool {
		c := a.conversions[s.path]
		return c != conversion{} && !plain[s.path] && !s.to.absent() && slices.ContainsFunc(a.witness(s.path).states, func(f file) bool {
			return a.explains(a.git.stored(f, c, s.from), s)
		})
	}, err
}
