package mounts

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// watchedMasks keeps paths hidden. A mount falls off when the host replaces the file
// under it, as editors do on saving, so the folders on the way are watched.
type watchedMasks struct {
	fd     int
	events *os.File
	// folders names each watch, and below lists the masks at or below each path on the way to one.
	folders map[int32]string
	below   map[string][]string
}

// watchMasks hides the paths. Those that are absent are hidden when they appear.
func watchMasks(paths []string) (*watchedMasks, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, watchError(err)
	}
	m := &watchedMasks{fd: fd, events: os.NewFile(uintptr(fd), "inotify"), folders: map[int32]string{}, below: map[string][]string{}}
	for _, path := range paths {
		for step := path; ; step = filepath.Dir(step) {
			m.below[step] = append(m.below[step], path)
			if step == "/" {
				break
			}
		}
	}
	m.closeInBackground()
	return m, m.restore("/")
}

func watchError(err error) error {
	return fmt.Errorf("cannot watch the read-denied paths: %w\n  Raise fs.inotify.max_user_instances or max_user_watches", err)
}

// restore masks everything at or below path. Each watch comes before its mask, so no change is missed.
func (m *watchedMasks) restore(path string) error {
	watched := map[string]bool{"/": true}
	for _, mask := range m.below[path] {
		if err := m.watch(filepath.Dir(mask), watched); err != nil {
			return err
		}
		if err := Mask(mask); err != nil {
			return err
		}
	}
	return nil
}

func (m *watchedMasks) watch(dir string, watched map[string]bool) error {
	if watched[dir] {
		return nil
	}
	watched[dir] = true
	if err := m.watch(filepath.Dir(dir), watched); err != nil {
		return err
	}
	id, err := unix.InotifyAddWatch(m.fd, dir, unix.IN_CREATE|unix.IN_MOVED_TO|unix.IN_ONLYDIR|unix.IN_DONT_FOLLOW)
	if gone(err) {
		return nil
	}
	if err != nil {
		return watchError(err)
	}
	m.folders[int32(id)] = dir
	return nil
}

// keep puts masks back as they fall off. It returns only when it no longer can.
func (m *watchedMasks) keep() error {
	buffer := make([]byte, 16<<10)
	for {
		n, err := m.events.Read(buffer)
		if err != nil {
			return errors.Join(errors.New("lost the watch on the read-denied paths"), err)
		}
		for rest := buffer[:n]; len(rest) >= unix.SizeofInotifyEvent; {
			id, flags := int32(binary.NativeEndian.Uint32(rest)), binary.NativeEndian.Uint32(rest[4:])
			end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(rest[12:]))
			name := string(bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00"))
			rest = rest[end:]
			switch {
			case flags&unix.IN_Q_OVERFLOW != 0:
				err = m.restore("/")
			case flags&unix.IN_IGNORED != 0:
				delete(m.folders, id)
			default:
				err = m.restore(filepath.Join(m.folders[id], name))
			}
			if err != nil {
				return err
			}
		}
	}
}

// closeInBackground saves the end of a run the 10 ms that closing an inotify instance takes. It
// sends the instance into a socket that nobody reads, together with that socket itself. The
// kernel collects such a cycle later, after this process has gone.
func (m *watchedMasks) closeInBackground() {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err == nil {
		_ = unix.Sendmsg(pair[0], nil, unix.UnixRights(pair[1], m.fd), nil, unix.MSG_DONTWAIT)
	}
}
