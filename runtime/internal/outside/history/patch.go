package history

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/printable"
)

const (
	// maxPatched is the largest file whose lines are compared, and maxPatches bounds all the patches of a diff.
	maxPatched = 4 << 20
	maxPatches = 64 << 20
)

// describe adds the patch to a change. room is how many more bytes of patches there may be.
func (v *view) describe(f *placed, room *int64) {
	s := f.slot
	disk, err := v.tree.stat(s)
	if f.ChangedSince = err == nil && !v.asLeft(s, &disk); s.now != nil {
		if expected := v.expected(s.now); s.now.ref == 0 && !s.now.foreign {
			f.NewMode = expected.Mode
		} else if !f.ChangedSince && disk.Exists() {
			f.NewMode = disk.Mode
		}
	}
	from, to := "a/"+strings.TrimPrefix(cmp.Or(f.From, f.Path), "/"), "b/"+strings.TrimPrefix(f.Path, "/")
	patch := "diff --git " + printable.Text(from+" "+to) + "\n"
	for _, part := range s.earlier {
		if before, after := v.around(part); part.base != part.now || part.now != nil && part.now.written {
			f.Patch += patch + f.hunks(before, after, printable.Text(from), printable.Text(to), *room) + "(someone else then changed the file)\n"
		}
	}
	switch {
	case f.OldMode == 0:
		patch, from = patch+fmt.Sprintf("new file mode %06o\n", f.NewMode), "/dev/null"
	case f.NewMode == 0:
		patch, to = patch+fmt.Sprintf("deleted file mode %06o\n", f.OldMode), "/dev/null"
	case f.OldMode != f.NewMode:
		patch += fmt.Sprintf("old mode %06o\nnew mode %06o\n", f.OldMode, f.NewMode)
	}
	if f.Status == Renamed {
		patch += "rename from " + printable.Text(f.From) + "\nrename to " + printable.Text(f.Path) + "\n"
	}
	if f.Patch += patch; f.old == nil || f.old.base != s.now || s.now.written {
		before, after := v.around(stretch{})
		if hasLines(f.OldMode) {
			before = v.before(f.old)
		}
		if hasLines(f.NewMode) {
			after = v.after(s)
		}
		f.Patch += f.hunks(before, after, printable.Text(from), printable.Text(to), *room)
	}
	*room -= int64(len(f.Patch))
}

func hasLines(mode uint32) bool {
	return mode&unix.S_IFMT == unix.S_IFREG || mode&unix.S_IFMT == unix.S_IFLNK
}

// hunks compares two contents, and counts the lines.
func (f *File) hunks(before, after content, from, to string, room int64) string {
	var texts [2]string
	for i, c := range [...]content{before, after} {
		data, ok := c.read(min(maxPatched, room))
		switch {
		case c == nil && i == 0:
			return "(the old content was not kept)\n"
		case c == nil:
			return "(the run's version is gone: the file was changed afterwards)\n"
		case !ok && room < maxPatched:
			return "(left out, as the diff is too long: name the path to see it)\n"
		case !ok || bytes.IndexByte(data, 0) >= 0:
			f.Binary = true
			return "Binary files " + from + " and " + to + " differ\n"
		}
		texts[i] = string(data)
	}
	hunks := udiff.Unified(from, to, texts[0], texts[1])
	for i, line := range strings.Split(hunks, "\n") {
		if i >= 2 && strings.HasPrefix(line, "+") {
			f.Insertions++
		} else if i >= 2 && strings.HasPrefix(line, "-") {
			f.Deletions++
		}
	}
	// A carriage return is harmless at the end of a line, where it is part of many files.
	lines := strings.Split(hunks, "\r\n")
	for i, line := range lines {
		lines[i] = printable.Lines(line)
	}
	return strings.Join(lines, "\r\n")
}
