package journal

import (
	"bytes"
	"encoding/binary"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// The broker sees a file being opened, but not the writes or the close. inotify does, and in order:
// a write that follows the run's last close is someone else's. Where a folder cannot be watched, its
// files count as open until the run ends.

const (
	maxOpenFiles = 32768
	// idleFolders is how many are watched before those with no open file are let go.
	idleFolders = 512
	// busyTick and idleTick are how often the events are read while a file is open.
	busyTick = 5 * time.Millisecond
	idleTick = 25 * time.Millisecond
)

// maxFolders bounds those with open files, of which npm has a thousand. Each takes a descriptor.
var maxFolders = sync.OnceValue(func() int {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // it has no way to fail
	return int(min(max(limit.Cur/2, idleFolders), 16384))
})

type watcher struct {
	inotify int
	files   map[ID]*openFile
	folders map[ID]*folder
	watches map[int32]*folder
	// busy is how many folders had open files at the last look.
	busy int
	// closed lists the files that may be ready for their Left record.
	closed []*openFile
	// stirred says that an event has come since the last tick.
	stirred bool
	ticking bool
	events  []byte
}

// folder holds open files.
type folder struct {
	id ID
	// fd is -1 if there was none to spare, and watch if there was no watch.
	fd    int
	watch int32
	files map[string]*openFile
	// users counts the changes under way that will add a file.
	users int
}

// openFile is a file that the run has open for writing, or has only just closed.
type openFile struct {
	id     ID
	folder *folder
	name   string
	// ref is the record that its Left will refer to.
	ref int64
	// opens counts the run's open files, and users the changes under way.
	opens, users int
	// foreign says that someone else has written to it since.
	foreign bool
}

func (f *openFile) use(opens bool) {
	if f.users++; opens {
		f.opens++
	}
}

func (f *folder) use() { f.users++ }

func (f *folder) done() {
	if f != nil {
		f.users--
	}
}

// watch starts watching an entry's folder, if it can.
func (w *Writer) watch(e Entry) *folder {
	t, fd := &w.watcher, e.Folder
	w.makeRoom()
	id, _ := e.folderID()
	if f := t.folders[id]; f != nil {
		w.drain() // someone else's earlier use of the name must not be taken for this file's
		return f
	}
	if t.folders == nil {
		t.files, t.folders, t.watches = map[ID]*openFile{}, map[ID]*folder{}, map[int32]*folder{}
		t.inotify, _ = unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
		t.events = make([]byte, 64<<10)
	}
	f := &folder{id: id, files: map[string]*openFile{}}
	f.fd, _ = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	watch, _ := unix.InotifyAddWatch(t.inotify, ProcPath(fd), unix.IN_MODIFY|unix.IN_CLOSE_WRITE|unix.IN_EXCL_UNLINK|unix.IN_ONLYDIR)
	f.watch = int32(watch)
	t.folders[id], t.watches[f.watch] = f, f
	return f
}

// makeRoom keeps the watcher within its limits. At worst it takes open files for closed, so that
// what is written to them later looks like someone else's change, which undo leaves alone.
func (w *Writer) makeRoom() {
	t := &w.watcher
	if len(t.folders) < min(t.busy+idleFolders, maxFolders()) && len(t.files) < maxOpenFiles {
		return
	}
	defer func() { t.busy = len(t.folders) }()
	for _, watched := range []bool{false, true} {
		w.settle()
		w.dropIdleFolders()
		for _, f := range t.files {
			if len(t.folders) <= maxFolders()*3/4 && len(t.files) <= maxOpenFiles/2 {
				return
			}
			if watched || f.folder.watch < 0 {
				f.opens, t.closed = 0, append(t.closed, f)
			}
		}
	}
	w.settle()
	w.dropIdleFolders()
}

func (w *Writer) dropIdleFolders() {
	t := &w.watcher
	for id, f := range t.folders {
		if len(f.files) == 0 && f.users == 0 {
			_, _ = unix.InotifyRmWatch(t.inotify, uint32(f.watch)) // gone already if the folder is
			unix.Close(f.fd)
			delete(t.folders, id)
			delete(t.watches, f.watch)
		}
	}
}

func (w *Writer) track(in *folder, name string, id ID, ref int64) *openFile {
	f := &openFile{id: id, folder: in, name: name, ref: ref}
	if stale := in.files[name]; stale != nil {
		// Someone else has taken its name away.
		w.queue(&Record{Kind: Left, Ref: stale.ref, Flags: Foreign})
		w.drop(stale)
	}
	w.watcher.files[id], in.files[name] = f, f
	return f
}

func (w *Writer) drop(f *openFile) {
	if w.watcher.files[f.id] == f {
		delete(w.watcher.files, f.id)
	}
	if f.folder.files[f.name] == f {
		delete(f.folder.files, f.name)
	}
}

// untrack forgets a file, if it is tracked under the name that a change has just taken from it.
func (w *Writer) untrack(c *Change) {
	gone := &c.record.File
	f := w.watcher.files[gone.ID]
	if f == nil || f.name != c.Entry.Name {
		return
	}
	if f.opens > 0 {
		w.drain() // its events must not be taken for those of the next file of that name
	}
	if w.drop(f); gone.Links > 1 {
		w.queue(&Record{Kind: Left, Ref: f.ref, File: *gone})
		w.known.add(gone)
	}
}

// opened tracks a file that has just been made. Its descriptor has not reached the program yet.
func (w *Writer) opened(c *Change) {
	id, err := identify(c.Entry.Folder, c.Entry.Name)
	if err != nil {
		w.queue(&Record{Kind: Left, Ref: c.record.At, Flags: Foreign})
		return
	}
	w.queue(&Record{Kind: Left, Ref: c.record.At, Flags: StillOpen, File: State{ID: id, Mode: unix.S_IFREG}})
	if c.folder != nil {
		w.track(c.folder, c.Entry.Name, id, c.record.At).opens = 1
	}
}

// follow keeps track of a file that has been given another name.
func (w *Writer) follow(c *Change) {
	f := c.open
	if c.folder != nil && w.watcher.files[f.id] == f {
		// The events that wait may have either name.
		if c.folder.files[c.Entry.Name] = f; f.opens > 0 {
			w.drain()
		}
		w.drop(f)
		f.folder, f.name = c.folder, c.Entry.Name
		w.watcher.files[f.id], f.folder.files[f.name] = f, f
	}
	w.release(f, false)
}

// release ends a change's use of a file. failedOpen says that no close will follow.
func (w *Writer) release(f *openFile, failedOpen bool) {
	if f.users--; failedOpen {
		f.opens = max(f.opens-1, 0)
	}
	if f.opens == 0 {
		w.watcher.closed = append(w.watcher.closed, f)
	}
}

// stillOpen returns the file if the run has it open, or closed it so lately that no Left is written.
func (w *Writer) stillOpen(id ID) *openFile {
	f := w.watcher.files[id]
	if f == nil {
		return nil
	}
	if w.drain(); f.foreign {
		w.queue(&Record{Kind: Left, Ref: f.ref, Flags: Foreign})
		w.drop(f)
		w.known.forget(id)
		return nil
	}
	return f
}

// drain reads the events that wait.
func (w *Writer) drain() {
	t := &w.watcher
	for more := true; more; {
		n, _ := unix.Read(t.inotify, t.events)
		more = n > len(t.events)/2
		for rest := t.events[:max(n, 0)]; len(rest) > 0; {
			word := binary.NativeEndian.Uint32
			watch, mask, end := int32(word(rest)), word(rest[4:]), unix.SizeofInotifyEvent+int(word(rest[12:]))
			if in := t.watches[watch]; in != nil {
				t.notice(in.files[string(bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00"))], mask)
			}
			rest = rest[end:]
		}
	}
}

func (t *watcher) notice(f *openFile, mask uint32) {
	if f == nil {
		return
	}
	switch t.stirred = true; {
	case mask&unix.IN_MODIFY != 0:
		f.foreign = f.foreign || f.opens == 0 && f.users == 0
	case f.opens > 0:
		if f.opens--; f.opens == 0 {
			t.closed = append(t.closed, f)
		}
	}
}

// settle records how the run left the files that it has closed.
func (w *Writer) settle() {
	t := &w.watcher
	if len(t.files) == 0 {
		t.closed = nil
		return
	}
	w.drain()
	var ready []*openFile
	var records []Record
	for _, f := range t.closed {
		if t.files[f.id] != f || f.opens > 0 || f.users > 0 || f.ref == 0 {
			continue
		}
		left := Record{Kind: Left, Ref: f.ref}
		if left.File, _ = Stat(f.folder.fd, f.name); left.File.ID != f.id {
			f.foreign = true
		} else if !f.foreign {
			left.Content = w.keepResult(Entry{Folder: f.folder.fd, Name: f.name}, &left.File)
		}
		f.ref, ready, records = 0, append(ready, f), append(records, left)
	}
	if t.closed = t.closed[:0]; len(ready) == 0 {
		return
	}
	// What was just seen is the run's only if nobody wrote in between.
	w.drain()
	for i, f := range ready {
		if w.drop(f); f.foreign {
			records[i] = Record{Kind: Left, Ref: records[i].Ref, Flags: Foreign}
			w.known.forget(f.id)
		} else {
			w.known.add(&records[i].File)
		}
		w.queue(&records[i])
	}
}

// schedule sees to it that files are settled, and waiting records written, without a further change.
func (w *Writer) schedule() {
	if t := &w.watcher; !t.ticking && (len(t.files) > 0 || len(w.unsent) > 0) {
		t.ticking = true
		time.AfterFunc(busyTick, w.tick)
	}
}

func (w *Writer) tick() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	t := &w.watcher
	w.settle()
	_ = w.flush() // tried again at the next tick
	delay := idleTick
	if t.stirred {
		// If every process is killed, the log's time tells until when the run was writing.
		_ = unix.UtimesNanoAt(int(w.cfg.Dir.Fd()), LogFile, nil, 0)
		t.stirred, delay = false, busyTick
	}
	if t.ticking = len(t.files) > 0 || len(w.unsent) > 0; t.ticking {
		time.AfterFunc(delay, w.tick)
	}
}

// keepOpenFiles copies what the run can go on changing without a further call to the broker.
func (w *Writer) keepOpenFiles() {
	for _, f := range w.watcher.files {
		e := Entry{Folder: f.folder.fd, Name: f.name}
		dir, err := os.Readlink(ProcPath(e.Folder))
		r := Record{Kind: Write, Path: strings.TrimSuffix(dir, "/") + "/" + f.name}
		if r.File, _ = Stat(e.Folder, e.Name); err != nil || r.File.ID != f.id {
			w.drop(f)
			continue
		}
		if w.keepCopy(e, &r) != nil {
			_ = w.lose(&r)
		}
		if w.append(&r) == nil {
			f.ref = r.At
		}
	}
}

// closeAll settles every file, and lets go of the watches.
func (w *Writer) closeAll() {
	t := &w.watcher
	if t.folders == nil {
		return
	}
	w.drain()
	for _, f := range t.files {
		f.opens, t.closed = 0, append(t.closed, f)
	}
	w.settle()
	for _, f := range t.folders {
		unix.Close(f.fd)
	}
	// Closing an inotify instance takes 10 ms. In a socket that holds only itself, the kernel collects it later.
	if pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0); err == nil {
		_ = unix.Sendmsg(pair[0], nil, unix.UnixRights(pair[1], t.inotify), nil, unix.MSG_DONTWAIT)
		unix.Close(pair[0])
		unix.Close(pair[1])
	}
	unix.Close(t.inotify)
	*t = watcher{inotify: -1, ticking: t.ticking}
}
