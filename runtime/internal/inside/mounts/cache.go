package mounts

import (
	"fmt"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// overlay is a host folder with the sandbox's changes on top, or why it cannot be had.
type overlay struct {
	root int
	err  error
}

// mountCache shows one of the host's caches. If the host cannot, the sandbox goes without and is told.
func (r *Root) mountCache(m wire.Mount) {
	// Each overlay costs a twentieth of a launch, so the caches in HOME share one, of which only they are shown.
	// The kernel refuses that if something is mounted below HOME.
	lower := r.layers.Home
	if !abspath.Within(lower, m.Source) || r.overlay(lower).err != nil {
		lower = m.Source
	}
	o := r.overlay(lower)
	err := o.err
	if err == nil {
		m.Write = true
		err = bindFrom(o.root, m.Source[len(lower):], m)
	}
	if err != nil && r.Notice == "" {
		r.Notice = fmt.Sprintf("your tools' downloads, such as %s, are missing inside: %s\n"+
			"  That takes Linux 5.11 or later, and XDG_STATE_HOME on a local file system", printable.Text(m.Source), printable.Text(err.Error()))
	}
}

func (r *Root) overlay(lower string) overlay {
	o, known := r.overlays[lower]
	if !known {
		o.root, o.err = r.mountOverlay(lower, filepath.Join(r.layers.Folder, "work", strconv.Itoa(len(r.overlays))))
		r.overlays[lower] = o
	}
	return o
}

// mountOverlay puts the overlay on its own work folder, which goes with the host's tree.
func (r *Root) mountOverlay(lowerPath, workPath string) (int, error) {
	lower, err := openHandle(r.host, lowerPath)
	if err != nil {
		return -1, err
	}
	defer unix.Close(lower)
	upper, err := makeFolder(r.host, r.layers.Upper(lowerPath))
	if err != nil {
		return -1, err
	}
	defer unix.Close(upper)
	work, err := makeFolder(r.host, workPath)
	if err != nil {
		return -1, err
	}
	defer unix.Close(work)
	// Unless it is volatile, unmounting flushes the host's whole file system. The kernel then leaves this mark behind.
	_ = unix.Unlinkat(work, "work/incompat/volatile/dirty", 0)
	_ = unix.Unlinkat(work, "work/incompat/volatile", unix.AT_REMOVEDIR)
	options := fmt.Sprintf("lowerdir=/proc/self/fd/%d,upperdir=/proc/self/fd/%d,workdir=/proc/self/fd/%d,userxattr,volatile", lower, upper, work)
	if err := unix.Mount("overlay", hostRoot+workPath, "overlay", tmpfsFlags, options); err != nil {
		return -1, fail("mount an overlay of", lowerPath, err)
	}
	return openHandle(r.host, workPath)
}

func (r *Root) closeOverlays() {
	for _, o := range r.overlays {
		if o.err == nil {
			unix.Close(o.root)
		}
	}
}
