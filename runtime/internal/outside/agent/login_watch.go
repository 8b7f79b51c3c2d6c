package agent

import (
	"bytes"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// recheck covers what inotify cannot: a folder made later, a network file
	// system, a user who has run out of watches.
	recheck = 2 * time.Second
	// pause keeps a sandbox that rewrites the file in a loop from occupying the launcher.
	pause = 20 * time.Millisecond
)

// watch syncs whenever either side writes the login. The result stops it.
func (l login) watch() (stop func()) {
	changed := make(chan struct{}, 1)
	events := watchFolders(filepath.Dir(l.hostFile()), l.agentDir)
	if events != nil {
		go forward(events, changed, filepath.Base(l.hostFile()), l.format.Name())
	}
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		ticker := time.NewTicker(recheck)
		defer ticker.Stop()
		for {
			select {
			case <-quit:
				return
			case <-changed:
			case <-ticker.C:
			}
			// The sync at the end reports a lasting failure; now the terminal is the agent's.
			_ = l.sync(running)
			time.Sleep(pause)
		}
	}()
	return func() {
		close(quit)
		if events != nil {
			events.Close()
		}
		<-done
	}
}

func watchFolders(dirs ...string) *os.File {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil
	}
	for _, dir := range dirs {
		_, _ = unix.InotifyAddWatch(fd, dir, unix.IN_CLOSE_WRITE|unix.IN_MOVED_TO|unix.IN_DELETE)
	}
	return os.NewFile(uintptr(fd), "inotify")
}

// forward signals each batch of events that mentions one of the names.
func forward(events *os.File, changed chan<- struct{}, names ...string) {
	buffer := make([]byte, 4096)
	for {
		n, err := events.Read(buffer)
		if err != nil {
			return
		}
		for _, name := range names {
			if bytes.Contains(buffer[:n], []byte(name+"\x00")) {
				select {
				case changed <- struct{}{}:
				default:
				}
			}
		}
	}
}
