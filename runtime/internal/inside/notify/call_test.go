package notify

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func TestStringStopsAtThePageItNeeds(t *testing.T) {
	size := 2 * os.Getpagesize()
	memory, err := unix.Mmap(-1, 0, 2*size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(memory) })
	if err := unix.Mprotect(memory[size:], unix.PROT_NONE); err != nil {
		t.Fatal(err)
	}
	c := &Call{Pid: os.Getpid()}
	for text, want := range map[string]error{
		"\x00": nil, "short\x00": nil, "unended": unix.EFAULT,
		strings.Repeat("x", unix.PathMax-1) + "\x00": nil,
		strings.Repeat("x", unix.PathMax) + "\x00":   unix.ENAMETOOLONG,
	} {
		start := size - len(text)
		copy(memory[start:], text)
		got, err := c.String(uint64(uintptr(unsafe.Pointer(&memory[start]))))
		if !errors.Is(err, want) || err == nil && got+"\x00" != text {
			t.Errorf("%d bytes: read %d, %v; want %v", len(text), len(got), err, want)
		}
	}
}

func TestErrorNeverSucceedsOrContinues(t *testing.T) {
	for err, want := range map[error]unix.Errno{
		errors.New("no errno"): unix.EPERM, unix.Errno(0): unix.EPERM, fmt.Errorf("wrapped: %w", unix.EEXIST): unix.EEXIST,
	} {
		if reply := Error(err); reply.Errno() != want || reply.Continues() {
			t.Errorf("Error(%v) = %+v", err, reply)
		}
	}
}

func TestDelegatePinsMemory(t *testing.T) {
	c, got := &Call{}, make([]byte, 6)
	reply := c.Delegate(func(c *Call) Reply { return Error(c.Read(64, got)) }, 3, -1, 64, []byte("judged"))
	if reply.Errno() != 0 || string(got) != "judged" || c.pinned != nil {
		t.Errorf("read %q, %v", got, reply.Errno())
	}
}

func FuzzStatusField(f *testing.F) {
	f.Add("Umask:\t0777", uint16(0o22))
	f.Fuzz(func(t *testing.T, name string, umask uint16) {
		status := fmt.Appendf(nil, "Name:\t%s\nUmask:\t%04o\n", strings.ReplaceAll(name, "\n", `\n`), umask)
		if got, ok := statusField(status, "Umask", 8); !ok || got != uint64(umask) {
			t.Errorf("%q gave %o, %v", status, got, ok)
		}
		if _, ok := statusField(status[:len(status)-1], "Umask", 8); ok {
			t.Errorf("%q was accepted though cut short", status)
		}
	})
}
