package history

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"os"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire/journal"
)

// content opens a file's content or a link's target. A nil content is one that nobody has.
type content func() (*opened, error)

type opened struct {
	*io.SectionReader
	// file is nil for a content in memory.
	file *os.File
}

func (o *opened) close() { o.file.Close() }

func inMemory(data []byte, err error) (*opened, error) {
	return &opened{SectionReader: io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))}, err
}

var errNotRegular = errors.New("not a regular file")

func openRegular(dir int, name string) (*opened, error) {
	fd, err := journal.OpenContent(dir, name)
	if err != nil {
		return nil, err
	}
	state, err := journal.Stat(fd, "")
	if err != nil || !state.Is(unix.S_IFREG) {
		unix.Close(fd)
		return nil, errNotRegular
	}
	// Without this, package os would try to add the file to its poller.
	_ = unix.SetNonblock(fd, false)
	file := os.NewFile(uintptr(fd), name)
	return &opened{io.NewSectionReader(file, 0, state.Size), file}, nil
}

// contentOf is what a record kept.
func (m *model) contentOf(r *journal.Record) content {
	switch span := r.Content.Span; r.Content.How {
	case journal.Packed:
		return func() (*opened, error) { return inMemory(m.log.Unpack(span)) }
	case journal.Linked, journal.Copied:
		path := m.log.KeptPath(r)
		return func() (*opened, error) { return openRegular(unix.AT_FDCWD, path) }
	}
	return nil
}

// keptOf is a thing's content at the start, if the journal has it.
func (m *model) keptOf(t *thing) content {
	r := m.record(t.kept)
	return m.contentOf(&r)
}

// resultOf is a thing's content as the run left it, if the journal has it.
func (m *model) resultOf(t *thing) content {
	switch {
	case t.foreign:
		return nil
	case !t.written:
		return m.keptOf(t)
	}
	r := m.record(t.result)
	return m.contentOf(&r)
}

// around gives the contents at the two ends of a stretch. Where there was no file, that is empty.
func (m *model) around(part stretch) (before, after content) {
	empty := func() (*opened, error) { return inMemory(nil, nil) }
	if before, after = empty, empty; part.base != nil && !part.base.folder {
		before = m.keptOf(part.base)
	}
	if part.now != nil && !part.now.folder {
		after = m.resultOf(part.now)
	}
	return before, after
}

// content is what a slot holds on disk.
func (t *tree) content(s *slot) content {
	return func() (o *opened, err error) {
		err = t.in(s, func(dir int, name string) error {
			state, err := journal.Stat(dir, name)
			switch {
			case err != nil:
			case state.Is(unix.S_IFLNK):
				target := make([]byte, unix.PathMax)
				var n int
				n, err = unix.Readlinkat(dir, name, target)
				o, _ = inMemory(target[:max(n, 0)], nil)
			case state.Is(unix.S_IFREG):
				o, err = openRegular(dir, name)
			default:
				err = errNotRegular
			}
			return err
		})
		return o, err
	}
}

// read returns a whole content, unless it is missing or larger than limit.
func (c content) read(limit int64) (data []byte, ok bool) {
	if c == nil {
		return nil, false
	}
	o, err := c()
	if err != nil {
		return nil, false
	}
	defer o.close()
	if o.Size() > limit {
		return nil, false
	}
	data = make([]byte, o.Size())
	_, err = io.ReadFull(o, data)
	return data, err == nil
}

// equal is false if either content cannot be read.
func (c content) equal(other content) bool {
	if c == nil || other == nil {
		return false
	}
	a, err := c()
	if err != nil {
		return false
	}
	defer a.close()
	b, err := other()
	if err != nil {
		return false
	}
	defer b.close()
	if a.Size() != b.Size() {
		return false
	}
	size := min(a.Size(), 256<<10)
	buffer := make([]byte, 2*size)
	for rest := a.Size(); rest > 0; rest -= size {
		size = min(size, rest)
		_, errA := io.ReadFull(a, buffer[:size])
		_, errB := io.ReadFull(b, buffer[size:2*size])
		if errA != nil || errB != nil || !bytes.Equal(buffer[:size], buffer[size:2*size]) {
			return false
		}
	}
	return true
}

func hasContent(s *journal.State) bool { return s.Is(unix.S_IFREG) || s.Is(unix.S_IFLNK) }

// view is a model beside the host's files as they are now.
type view struct {
	*model
	tree *tree
	// strays are the files that someone wrote in a folder after the run had moved it.
	strays []*slot
	// elsewhere has the slot of each thing that is no longer at its home.
	elsewhere map[*thing]*slot
	// undoing says that the undo has begun to change the tree, which moves the ctimes of files with several names.
	undoing bool
}

// look reads the journal and meets what moved. The caller closes the view, even after an error.
func look(m *model, t *tree) (v *view, err error) {
	v = &view{model: m, tree: t, elsewhere: map[*thing]*slot{}}
	if err = m.read(); err == nil {
		v.strays, err = m.expand(t)
	}
	var visit func(*slot)
	visit = func(s *slot) {
		if t := s.now; t != nil && t.home != nil && s.base != t {
			v.elsewhere[t] = s
		}
		for _, kid := range s.kids {
			visit(kid)
		}
	}
	visit(m.root)
	return v, err
}

func (v *view) close() {
	v.model.close()
	v.tree.close()
}

// asLeft reports whether a slot holds on disk what the run left there.
func (v *view) asLeft(s *slot, disk *journal.State) bool {
	t := s.now
	if t == nil || !disk.Exists() {
		return t == nil && !disk.Exists()
	}
	expected := v.expected(t)
	switch {
	case t.foreign:
		return false
	case t.ref != 0:
		return expected.Inode == 0 || expected.ID == disk.ID
	case t.folder:
		return disk.Is(unix.S_IFDIR) && (expected.Mode == disk.Mode || s.base != t || !t.altered)
	case expected.Mode != disk.Mode || expected.Size != disk.Size:
		return false
	case expected.ID == disk.ID && expected.Changed == disk.Changed && expected.Modified == disk.Modified, v.onlyFreshened(s, disk):
		return true
	}
	if t.result != 0 {
		return v.resultOf(t).equal(v.tree.content(s))
	}
	// A time that is set through a descriptor may go unrecorded. No write leaves one that is older than the run's own.
	if expected.ID == disk.ID && disk.Modified < expected.Changed && disk.Changed <= v.last {
		return true
	}
	// Undoing a later run brings a file back with its time, though as another inode or with another link.
	// A write whose time was set back still moves the ctime.
	return expected.Modified == disk.Modified && (expected.ID != disk.ID || expected.Links != disk.Links || disk.Changed <= v.last || v.undoing)
}

// before is the content that a slot had at the start. A file that was never written holds it still.
func (v *view) before(s *slot) content {
	t := s.base
	if t.kept != 0 {
		return v.keptOf(t)
	}
	if s.now != t {
		s = v.elsewhere[t]
	}
	if s == nil {
		return nil
	}
	return v.onDisk(s)
}

// after is the content that the run left in a slot.
func (v *view) after(s *slot) content {
	if c := v.onDisk(s); c != nil {
		return c
	}
	return v.resultOf(s.now)
}

func (v *view) onDisk(s *slot) content {
	if disk, err := v.tree.stat(s); err != nil || !v.asLeft(s, &disk) {
		return nil
	}
	return v.tree.content(s)
}

// asBefore reports whether a slot holds on disk what it held at the start, times and all.
func (v *view) asBefore(s *slot, disk *journal.State) bool {
	t, original := s.base, v.original(s.base)
	switch {
	case t == nil || !disk.Exists():
		return t == nil && !disk.Exists()
	case t.folder:
		return disk.Is(unix.S_IFDIR) && (original.Inode == 0 || original.Mode == disk.Mode && v.sameAttributes(s, &original, disk))
	case !sameStamp(&original, disk) || !v.sameAttributes(s, &original, disk):
		return false
	case !hasContent(disk) || !t.written && original.ID == disk.ID:
		return true
	}
	if before := v.before(s); before != nil {
		return before.equal(v.tree.content(s))
	}
	// Without the content, only a file that nothing has touched is known to be the same.
	return original.ID == disk.ID && original.Changed == disk.Changed
}

// sameAttributes compares the owner and the extended attributes, where the run may have changed them.
func (v *view) sameAttributes(s *slot, original, disk *journal.State) bool {
	if original.ID == disk.ID && (!s.base.altered || original.Changed == disk.Changed) {
		return true
	}
	if uid, gid := ownerToSet(original, disk); uid >= 0 || gid >= 0 {
		return false
	}
	want, _ := v.originalXattrs(s.base)
	same := true
	_ = v.tree.handle(s, func(fd int) error {
		same = maps.Equal(want, journal.ReadXattrs(fd))
		return nil
	})
	return same
}
