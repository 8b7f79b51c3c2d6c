package redirect

import (
	"os"
	"path"
	"slices"
	"strconv"
	"time"
)

// A call such as chdir or execve can only be made by its caller, with the path that it gave. For those,
// the host's folder gets a link for as long as the call takes. The link leads through a descriptor that
// the caller has been handed, so for every process of the host's it leads nowhere.

// Descriptor is the number of that descriptor: below the usual limit, and seldom reached.
const Descriptor = 991

// bridgeLife bounds the life of a link whose caller is never heard from again.
const bridgeLife = time.Second

// crossing is one thread's call.
type crossing struct{ thread int }

// Bridge makes an absolute path in a private temporary folder work for the thread's current call.
// hand must give the thread that folder as its Descriptor.
func (t *Table) Bridge(thread int, name string, hand func(folder string) error) {
	clean := path.Clean(name)
	r, rest, moved := t.find(clean)
	if !moved || r.Fill != "" || rest == "" {
		return
	}
	link := topEntry(r, clean)
	entry := link[len(r.From):]
	if _, err := os.Lstat(r.To + entry); err != nil || hand(r.To) != nil {
		return
	}
	target := "/proc/self/fd/" + strconv.Itoa(Descriptor) + entry
	for deadline := time.Now().Add(2 * bridgeLife); os.IsExist(t.cross(thread, link, target)); time.Sleep(time.Millisecond) {
		// Another sandbox may be using the same name, or was killed while it did.
		theirs, err := os.Readlink(link)
		if theirs != target && !os.IsNotExist(err) || time.Now().After(deadline) && os.Remove(link) != nil {
			return
		}
	}
}

func (t *Table) cross(thread int, link, target string) error {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.bridges == nil {
		return os.ErrClosed
	}
	if len(t.bridges[link]) == 0 {
		if err := os.Symlink(target, link); err != nil {
			return err
		}
	}
	call := &crossing{thread}
	t.bridges[link] = append(t.bridges[link], call)
	time.AfterFunc(bridgeLife, func() { t.release(func(c *crossing) bool { return c == call }) })
	return nil
}

// Crossed says that the thread makes a new call, so its last one is over.
func (t *Table) Crossed(thread int) {
	t.release(func(c *crossing) bool { return c.thread == thread })
}

// Close removes every link, and makes no more.
func (t *Table) Close() {
	if t == nil {
		return
	}
	t.release(func(*crossing) bool { return true })
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.bridges = nil
}

func (t *Table) release(over func(*crossing) bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for link, calls := range t.bridges {
		if t.bridges[link] = slices.DeleteFunc(calls, over); len(t.bridges[link]) == 0 {
			delete(t.bridges, link)
			_ = os.Remove(link)
		}
	}
}
