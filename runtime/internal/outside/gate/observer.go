package gate

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
)

const (
	// A run shorter than this pays nothing for being observed.
	observeAfter = 20 * time.Millisecond
	// Looking again covers a full inotify queue, and hosts that have no inotify to spare.
	lookInterval  = time.Second
	settlingLooks = 6
	savedEvents   = unix.IN_CLOSE_WRITE | unix.IN_MOVE | unix.IN_DELETE | unix.IN_CREATE | unix.IN_ATTRIB | unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW
)

// observer notes each version that the person gives a protected file during a run,
// so that one which is committed and then edited again is still known to be theirs.
type observer struct {
	files *workTree
	timer *time.Timer

	mu      sync.Mutex
	stopped bool
	events  *os.File
	folders map[int32]string
	// unsettled counts the early looks still to take, because git registers a worktree before it makes it.
	unsettled int
}

func observe(files *workTree) *observer {
	o := &observer{files: files, folders: map[int32]string{}}
	o.timer = time.AfterFunc(observeAfter, o.loop)
	return o
}

// stop returns once the observer has let go of the work tree's states.
func (o *observer) stop() {
	if o == nil {
		return
	}
	o.timer.Stop()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.stopped = true
	if o.events != nil {
		// The loop closes it: that takes the kernel milliseconds.
		_ = o.events.SetReadDeadline(time.Now())
	}
}

func (o *observer) loop() {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		for o.look(-1, nil) {
			time.Sleep(lookInterval / 4)
		}
		return
	}
	events := os.NewFile(uintptr(fd), "inotify")
	defer events.Close()
	buffer := make([]byte, 16<<10)
	for o.look(fd, events) {
		for {
			n, err := events.Read(buffer)
			if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
				time.Sleep(lookInterval)
			}
			if err != nil || o.concerns(buffer[:n]) {
				break
			}
		}
	}
}

func (o *observer) look(fd int, events *os.File) (goOn bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.stopped {
		return false
	}
	watched := map[string]bool{}
	o.files.look(func(folder string) {
		if events == nil || watched[folder] {
			return
		}
		watched[folder] = true
		if watch, err := unix.InotifyAddWatch(fd, folder, savedEvents); err == nil {
			o.folders[int32(watch)] = folder
		}
	})
	next := 10 * lookInterval
	if o.unsettled > 0 {
		o.unsettled--
		next = lookInterval >> o.unsettled
	}
	if o.events = events; events != nil {
		_ = events.SetReadDeadline(time.Now().Add(next))
	}
	return true
}

// concerns reports whether any of the events is about a protected path or a new worktree.
func (o *observer) concerns(events []byte) (concerned bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(events) >= unix.SizeofInotifyEvent {
		watch, mask := int32(binary.NativeEndian.Uint32(events)), binary.NativeEndian.Uint32(events[4:])
		end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(events[12:]))
		path := filepath.Join(o.folders[watch], string(bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00")))
		judged := o.files.judged(path)
		if abspath.Within(o.files.elsewhere.registry(), path) {
			o.unsettled, concerned = settlingLooks, true
		}
		concerned = concerned || mask&unix.IN_Q_OVERFLOW != 0 || o.files.rules.protected(judged) || mask&unix.IN_ISDIR != 0 && o.files.rules.anchors(judged)
		events = events[end:]
	}
	return concerned
}
