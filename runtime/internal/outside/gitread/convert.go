package gitread

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// git may store a file in another form than the work tree's. paddock works out the forms that
// depend on nothing but the content. It cannot for any other filter: that is a program, whose
// result depends on files that a sandbox can write.
//
// A sandbox can write attributes too. So each form is also limited to files that are plainly of
// its kind, and no attribute lets a sandbox put a garbled copy in place of an ordinary file.

const (
	attributesFile = ".gitattributes"
	pointerStart   = "version https://git-lfs.github.com/spec/v1\n"
	// maxConverted bounds the paths whose attributes are read. Beyond it a file counts only as it is.
	MaxConverted = 500
)

// Conversion is what a path's attributes make git do to its content, apart from line ends.
type Conversion struct {
	ident            bool
	filter, encoding string
}

// Doubt says why a file may differ from what git stores without having changed, or is "".
func (c Conversion) Doubt() string {
	if c.filter == "" {
		return ""
	}
	return fmt.Sprintf("git stores it through the filter %q, which the gate does not run", c.filter)
}

// pointerID is the id of the blob that git-lfs stores in place of the content.
func pointerID(content []byte, long bool) string {
	return BlobID(fmt.Appendf(nil, "%soid sha256:%x\nsize %d\n", pointerStart, sha256.Sum256(content), len(content)), long)
}

// isEncoded reports whether content needs an encoding other than UTF-8 to be text.
func isEncoded(content []byte) bool { return !utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0 }

func mayConvert(content []byte) bool {
	return isEncoded(content) || bytes.Contains(content, []byte("$Id: "))
}

// expandedIdent is narrower than what git drops, which is any text up to the next "$".
var expandedIdent = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$Id: [0-9a-f]{40,64} \$`) })

// Conversions reads the attributes of paths. attributesIn returns the content of one file of attributes.
func (g *Git) Conversions(paths []string, attributesIn func(name string) []byte) (map[string]Conversion, error) {
	tree, err := os.MkdirTemp(g.Dir, "attributes-")
	if err != nil {
		return nil, err
	}
	read, some := map[string]bool{}, false
	for _, p := range paths {
		for dir := path.Dir(p); !read[dir]; dir = path.Dir(dir) {
			read[dir] = true
			name := path.Join(dir, attributesFile)
			if content := attributesIn(name); len(content) > 0 {
				some = g.Write(filepath.Join(filepath.Base(tree), name), string(content)) == nil || some
			}
		}
	}
	found := map[string]Conversion{}
	if _, local := StampOf(g.Dir + "/info/attributes"); len(paths) == 0 || !some && !local {
		return found, nil
	}
	out, err := g.With("GIT_WORK_TREE="+tree).Run(nil, slices.Concat([]string{"-C", tree, "check-attr", "-z", "ident", "filter", "working-tree-encoding", "--"}, paths)...)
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

// Blob returns a small object's content, or nil.
func (g *Git) Blob(name string) []byte {
	out, err := g.Run([]string{name}, "cat-file", "--batch=%(objecttype)")
	if content, ok := strings.CutPrefix(out, "blob\n"); ok && err == nil {
		return []byte(strings.TrimSuffix(content, "\n"))
	}
	return nil
}

// Stored returns a file as git would store it in place of an older version, or as it is.
func (g *Git) Stored(f File, c Conversion, older Version) File {
	if c.filter == "lfs" && f.PointerID != "" && (older.Absent() || bytes.HasPrefix(g.Blob(older.ID), []byte(pointerStart))) {
		f.ID, f.UnixID = f.PointerID, ""
		return f
	}
	if f.Convertible == nil || c.encoding == "" && !c.ident {
		return f
	}
	content := f.Convertible
	if c.encoding != "" && isEncoded(content) {
		if content = g.decode(string(f.Convertible), c.encoding); content == nil {
			return f
		}
	}
	if c.ident {
		content = expandedIdent().ReplaceAllLiteral(content, []byte("$Id$"))
	}
	f.ID, f.UnixID = contentIDs(content, g.repository.SHA256)
	return f
}

// decode has git turn content into UTF-8, and returns nil if it cannot.
func (g *Git) decode(content, encoding string) []byte {
	if g.Write("encoded", content) != nil || g.Write("info/attributes", "encoded working-tree-encoding="+encoding+"\n") != nil {
		return nil
	}
	id, err := g.Run(nil, "hash-object", "-w", "encoded")
	if err != nil {
		return nil
	}
	return g.Blob(strings.TrimSpace(id))
}

// Askable reports whether a path can be put to git on a line, and made below a folder of the gate's.
func Askable(path string) bool { return filepath.IsLocal(path) && !strings.ContainsAny(path, "\r\n") }
