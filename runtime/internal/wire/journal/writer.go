package journal

import (
	"errors"
	"os"
	"path"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Config says where and how a Writer records.
type Config struct {
	// Dir is the journal's folder. Its parent holds the project's other journals.
	Dir *os.File
	// HostRoot is the host's root folder, for a writer whose own mounts are others: a hard link
	// cannot cross mounts. Without it, links are made from an entry's own folder.
	HostRoot *os.File
	// PathsOnly records what changes, and keeps no content.
	PathsOnly bool
	// ByPerson marks every record so. The person's changes have no budget: they keep all, or fail.
	ByPerson bool
	// NotKept hears of each file of the host's whose content is about to be lost.
	NotKept func(path string)
}

// Entry is a name in a folder. It need not exist.
type Entry struct {
	// Folder is a descriptor, which may be O_PATH.
	Folder     int
	Name, Path string
	// FolderID saves looking it up. It may be left out.
	FolderID ID
}

func (e Entry) folderID() (ID, error) {
	if e.FolderID != (ID{}) {
		return e.FolderID, nil
	}
	return identify(e.Folder, "")
}

// Change is what is about to happen. Nothing else may change its entries until it has finished.
type Change struct {
	Kind Kind
	// From is the source of a Link, Move or Exchange.
	Entry, From Entry
	// Replaces says that a Create may find its name taken.
	Replaces bool
	// Opens says that a Create or Write leaves the program a descriptor that can write.
	Opens bool

	record Record
	// newLink says that a link was made for this change alone, and swapped that the file itself was taken.
	newLink, swapped bool
	// open is the file, if the run had it open, and folder the one that is watched for Entry.
	open   *openFile
	folder *folder
}

// Writer adds to a journal. It is safe for concurrent use.
type Writer struct {
	cfg     Config
	started int64
	// changing is held shared from Begin to Finish, so that Hold finds no change half made.
	changing sync.RWMutex

	mutex     sync.Mutex
	log, pack appendFile
	kept      int
	// unsent holds Left records, which can wait for the next write.
	unsent  []byte
	scratch []byte
	known   known
	budget  budget
	watcher watcher
}

// NewWriter makes no system call, so a run that changes nothing pays nothing.
func NewWriter(cfg Config) *Writer {
	now := time.Now()
	return &Writer{cfg: cfg, started: now.UnixNano(), log: appendFile{fd: -1}, pack: appendFile{fd: -1}, kept: -1,
		budget: newBudget(now), watcher: watcher{inotify: -1}}
}

// Begin keeps what a change is about to destroy, and records it. The change may be made only if
// that worked, and Finish must then follow.
func (w *Writer) Begin(c *Change) error {
	w.changing.RLock()
	w.mutex.Lock()
	defer w.mutex.Unlock()
	err := w.begin(c)
	if err != nil {
		w.abort(c)
		w.changing.RUnlock()
	}
	return err
}

func (w *Writer) begin(c *Change) (err error) {
	if w.budget.unhurried() {
		w.settle()
	}
	r := &c.record
	*r = Record{Kind: c.Kind, Path: c.Entry.Path, From: c.From.Path}
	if c.Kind != Create && c.Kind != Link || c.Replaces {
		if r.File, err = Stat(c.Entry.Folder, c.Entry.Name); err != nil {
			return err
		}
	}
	if r.From != "" {
		if r.Source, err = Stat(c.From.Folder, c.From.Name); err != nil {
			return err
		}
	}
	switch c.Kind {
	case Write, Attr:
		return w.beginAlteration(c)
	case Remove:
		if !r.File.Exists() {
			return unix.ENOENT
		}
	case Link, Move, Exchange:
		if !r.Source.Exists() {
			return unix.ENOENT
		}
		if r.Source.ID == r.File.ID {
			return nil // the kernel leaves both names as they are
		}
	}
	return w.beginNaming(c)
}

// beginAlteration is for the changes that leave a file its name.
func (w *Writer) beginAlteration(c *Change) error {
	r := &c.record
	if !r.File.Exists() {
		return unix.ENOENT
	}
	// One record covers all that is done to a file while the run has it open.
	if c.open = w.stillOpen(r.File.ID); c.open != nil {
		c.open.use(c.Opens)
		return nil
	}
	if !w.ownsNow(&r.File) {
		if err := w.keepAltered(c); err != nil {
			return err
		}
	}
	if err := w.append(r); err != nil {
		return err
	}
	if c.Opens && !w.cfg.PathsOnly {
		c.open = w.track(w.watch(c.Entry), c.Entry.Name, r.File.ID, r.At)
		c.open.use(true)
	}
	return nil
}

// beginNaming is for the changes that add, move or remove a name.
func (w *Writer) beginNaming(c *Change) error {
	r := &c.record
	if err := w.enter(c.Entry); err != nil {
		return err
	}
	if r.From != "" {
		if c.open = w.stillOpen(r.Source.ID); c.open != nil {
			c.open.use(false)
		} else if err := w.keepXattrs(c.From, &r.Source); err != nil {
			return err
		}
		if err := w.enter(c.From); err != nil {
			return err
		}
	}
	var err error
	switch {
	case !r.File.Exists() || w.stillOpen(r.File.ID) != nil || w.ownsNow(&r.File):
		err = w.append(r)
	case c.Kind == Exchange:
		if err = w.keepXattrs(c.Entry, &r.File); err == nil {
			err = w.append(r)
		}
	default:
		err = w.recordRemoval(c)
	}
	if err == nil && !w.cfg.PathsOnly && (c.Opens || c.open != nil && c.Kind != Link) {
		// The folder must be watched before anything can be written there.
		c.folder = w.watch(c.Entry)
		c.folder.use()
	}
	return err
}

// enter records a folder's time before the first change in it, in case it is removed later.
func (w *Writer) enter(e Entry) error {
	if w.cfg.PathsOnly {
		return nil
	}
	id, err := e.folderID()
	if err != nil || w.known.entered(id) {
		return err
	}
	r := Record{Kind: Enter, Path: path.Dir(e.Path)}
	if r.File, err = Stat(e.Folder, ""); err != nil {
		return err
	}
	if err := w.keepXattrs(Entry{Folder: e.Folder, Name: "."}, &r.File); err != nil {
		return err
	}
	w.queue(&r)
	w.known.add(&r.File)
	return nil
}

// Finish takes the outcome of a change that has begun. With an error, nothing was changed.
func (w *Writer) Finish(c *Change, outcome error) {
	defer w.changing.RUnlock()
	w.mutex.Lock()
	defer w.mutex.Unlock()
	r := &c.record
	switch {
	case c.Kind == Write || c.Kind == Attr:
		// The record stands even after a failure, as a second writer may rely on what it kept.
		if c.open == nil {
			w.leave(c)
		} else {
			w.release(c.open, c.Opens && outcome != nil)
		}
	case outcome != nil:
		w.abort(c)
	case r.At != 0:
		w.named(c)
	}
	w.schedule()
}

// named follows a change to a name that has happened.
func (w *Writer) named(c *Change) {
	r := &c.record
	if r.File.Exists() && c.Kind != Exchange {
		w.untrack(c)
		if r.File.Links == 1 {
			w.known.forget(r.File.ID)
		}
	}
	switch {
	case c.Kind == Create && c.Opens:
		w.opened(c)
	case c.Kind == Create:
		w.leave(c)
	case c.open != nil:
		w.follow(c)
	}
	c.folder.done()
}

// leave records how a change that is over left its file.
func (w *Writer) leave(c *Change) {
	left := Record{Kind: Left, Ref: c.record.At}
	var err error
	if left.File, err = Stat(c.Entry.Folder, c.Entry.Name); err != nil || !left.File.Exists() {
		left.Flags = Foreign
	} else if c.Kind != Attr || w.ownsNow(&c.record.File) {
		w.known.add(&left.File)
	}
	if c.Kind != Attr && left.Flags == 0 {
		left.Content = w.keepResult(c.Entry, &left.File)
	}
	w.queue(&left)
}

// abort takes back the record of a change to a name that did not happen.
func (w *Writer) abort(c *Change) {
	if c.open != nil {
		w.release(c.open, false)
	}
	c.folder.done()
	w.unkeep(c)
	if c.record.At != 0 {
		_ = w.void(c.record.At) // the reader compares with the tree, so a stale record loses nothing
	}
}

// Void marks the change recorded at a place as one that did not happen.
func (w *Writer) Void(r *Record) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if err := w.log.open(w.cfg.Dir, LogFile, header); err != nil {
		return err
	}
	if r.Content.How == Linked && r.File.Links == 1 && w.openKept() == nil {
		w.unkeep(&Change{record: *r, newLink: true})
	}
	return w.void(r.At)
}

func (w *Writer) void(at int64) error {
	_, err := unix.Pwrite(w.log.fd, []byte{1}, at+int64(voidByte))
	return err
}

// Append writes a record that stands for no change.
func (w *Writer) Append(r *Record) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.append(r)
}

func (w *Writer) queue(r *Record) {
	if r.Time = time.Now().UnixNano(); w.cfg.ByPerson {
		r.Flags |= ByPerson
	}
	w.unsent = appendRecord(w.unsent, r)
}

func (w *Writer) append(r *Record) error {
	if len(r.Path)+len(r.From) > maxBody/2 {
		return unix.ENAMETOOLONG
	}
	before := len(w.unsent)
	w.queue(r)
	size := int64(len(w.unsent) - before)
	if err := w.flush(); err != nil {
		w.unsent = w.unsent[:before]
		return err
	}
	r.At = w.log.size - size
	return nil
}

func (w *Writer) flush() error {
	if len(w.unsent) == 0 {
		return nil
	}
	err := w.log.open(w.cfg.Dir, LogFile, header)
	if err == nil {
		_, err = w.log.append(w.unsent)
	}
	if err == nil {
		w.unsent = w.unsent[:0]
	}
	return err
}

// Hold waits for the changes under way, brings the log up to date, and lets no change begin until
// it is released. Another writer may add to the journal meanwhile. With afresh, what the run has
// written so far is kept from then on like anything else, which is what a checkpoint needs.
func (w *Writer) Hold() (release func(afresh bool)) {
	w.changing.Lock()
	w.mutex.Lock()
	w.settle()
	_ = w.flush() // without a Left record, a file counts as still open
	return func(afresh bool) {
		defer w.changing.Unlock()
		defer w.mutex.Unlock()
		w.log.close()
		w.pack.close()
		if afresh {
			w.known.epoch++
			w.keepOpenFiles()
		}
	}
}

// End records how the files that are still open were left, and marks the log as complete. Nothing
// that the changes started may be alive.
func (w *Writer) End(flags Flags) error {
	w.changing.Lock()
	defer w.changing.Unlock()
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.closeAll()
	if _, err := identify(int(w.cfg.Dir.Fd()), LogFile); errors.Is(err, unix.ENOENT) {
		return nil
	}
	return w.append(&Record{Kind: End, Flags: flags})
}

// Close writes the records that wait, if it can, and lets go of the journal's files.
func (w *Writer) Close() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	_ = w.flush()
	w.unsent = nil
	w.log.close()
	w.pack.close()
	if w.kept >= 0 {
		unix.Close(w.kept)
		w.kept = -1
	}
}
