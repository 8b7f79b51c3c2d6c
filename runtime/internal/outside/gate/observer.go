package gate

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/versions"
)

const (
	// A run shorter than this pays nothing for being observed.
	observeAfter = 20 * time.Millisecond
	// The files are looked at this often with inotify, and without.
	watchedInterval   = 10 * time.Second
	unwatchedInterval = 50 * time.Millisecond
	savedEvents       = unix.IN_CLOSE_WRITE | unix.IN_MOVE | unix.IN_DELETE | unix.IN_CREATE | unix.IN_ATTRIB | unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW
)

// observer notes each version that the person saves during a run. It matters in one case: the sandbox
// commits a save, and the person replaces that before the run ends. Then no file shows that it was theirs.
type observer struct {
	rules   rules
	store   *versions.Store
	timer   *time.Timer
	stopped atomic.Bool
	// events is nil on a host that has no inotify to spare.
	events  atomic.Pointer[os.File]
	folders map[int32]string
	// tracked are the protected files in the index, which reach deeper than the rules' own places.
	tracked []string
	index   gitread.Stamp
	listed  time.Time
}

func observe(r rules, store *versions.Store) *observer {
	o := &observer{rules: r, store: store, folders: map[int32]string{}, index: store.Repositories()[0].Snapshots[0].Stamps["index"]}
	o.timer = time.AfterFunc(observeAfter, o.loop)
	return o
}

// stop does not wait: closing an inotify instance takes the kernel milliseconds.
func (o *observer) stop() {
	if o == nil {
		return
	}
	o.timer.Stop()
	o.stopped.Store(true)
	if events := o.events.Load(); events != nil {
		_ = events.SetReadDeadline(time.Now())
	}
}

func (o *observer) loop() {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err == nil {
		o.events.Store(os.NewFile(uintptr(fd), "inotify"))
		defer o.events.Load().Close()
	}
	buffer := make([]byte, 16<<10)
	for !o.stopped.Load() {
		began := time.Now()
		if !o.look(fd) {
			// Looking must stay a small share of the time, however many files there are.
			time.Sleep(max(unwatchedInterval, 20*time.Since(began)))
			continue
		}
		events := o.events.Load()
		_ = events.SetReadDeadline(time.Now().Add(watchedInterval))
		for !o.stopped.Load() {
			n, err := events.Read(buffer)
			if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
				time.Sleep(unwatchedInterval)
			}
			if err != nil || o.handle(buffer[:n]) {
				break
			}
		}
	}
}

// look notes what every known protected file holds, and reports whether inotify covers them all.
func (o *observer) look(fd int) (watched bool) {
	watched = true
	added := map[string]bool{}
	watch := func(folder string) {
		if added[folder] {
			return
		}
		added[folder] = true
		number, err := unix.InotifyAddWatch(fd, folder, savedEvents)
		if err == nil {
			o.folders[int32(number)] = folder
		}
		watched = watched && (err == nil || errors.Is(err, unix.ENOENT))
	}
	own := o.store.Repositories()[0]
	watch(own.GitDir)
	if o.indexNeedsListing() {
		o.index, _ = gitread.StampOf(own.GitDir + "/index")
		o.tracked, o.listed = own.Tracked(), time.Now()
	}
	for _, path := range o.tracked {
		watch(filepath.Dir(path))
		o.store.Keep(path)
	}
	o.rules.each(o.store.Keep, watch, nil)
	return watched
}

// indexNeedsListing is false until something is staged, since only then can a save be committed.
func (o *observer) indexNeedsListing() bool {
	now, _ := gitread.StampOf(o.store.Repositories()[0].GitDir + "/index")
	return now != o.index && time.Since(o.listed) > watchedInterval
}

// handle notes the files that the events name, and reports whether all must be looked at again.
func (o *observer) handle(events []byte) (again bool) {
	for len(events) >= unix.SizeofInotifyEvent {
		watch, mask := int32(binary.NativeEndian.Uint32(events)), binary.NativeEndian.Uint32(events[4:])
		end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(events[12:]))
		name := string(bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00"))
		events = events[end:]
		switch path := filepath.Join(o.folders[watch], name); {
		case mask&unix.IN_Q_OVERFLOW != 0:
			again = true
		case name == "index":
			again = again || o.indexNeedsListing()
		case mask&unix.IN_ISDIR != 0:
			again = again || o.rules.protected(path) || o.rules.anchors(path)
		case o.rules.protected(path):
			o.store.Keep(path)
		}
	}
	return again
}
