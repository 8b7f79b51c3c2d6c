//go:build integration

package restricted

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func openQueue(name string, flags int) error {
	path, err := unix.BytePtrFromString(name)
	if err != nil {
		return err
	}
	fd, _, errno := unix.Syscall6(unix.SYS_MQ_OPEN, uintptr(unsafe.Pointer(path)), uintptr(flags), 0o644, 0, 0, 0)
	if errno != 0 {
		return errno
	}
	return unix.Close(int(fd))
}

func removeSegment(id int) error {
	_, err := unix.SysvShmCtl(id, unix.IPC_RMID, nil)
	return err
}

func init() {
	acts["attach"] = func(args []string) error { _, err := unix.SysvShmAttach(number(args[0]), 0, 0); return err }
	acts["find-segment"] = func(args []string) error { _, err := unix.SysvShmGet(number(args[0]), 0, 0); return err }
	acts["open-queue"] = func(args []string) error { return openQueue(args[0], unix.O_RDONLY) }
	acts["own-segment"] = func(args []string) error {
		key := number(args[0])
		id, err := unix.SysvShmGet(key, 4096, unix.IPC_CREAT|unix.IPC_EXCL|0o600)
		if err != nil {
			return err
		}
		_, exclusive := unix.SysvShmGet(key, 4096, unix.IPC_CREAT|unix.IPC_EXCL|0o600)
		again, err := unix.SysvShmGet(key, 4096, unix.IPC_CREAT|0o600)
		if err == nil {
			_, err = unix.SysvShmAttach(again, 0, 0)
		}
		return errors.Join(err, fails(exclusive, unix.EEXIST), removeSegment(id))
	}
}

func TestHostIPCIsClosedAndOwnIPCWorks(t *testing.T) {
	key := 0x70000000 + 2*os.Getpid()
	id, err := unix.SysvShmGet(key, 4096, unix.IPC_CREAT|unix.IPC_EXCL|0o666)
	rig.Must(t, err)
	defer func() { rig.Must(t, removeSegment(id)) }()
	queue := fmt.Sprint("paddock-test-", key)
	rig.Must(t, openQueue(queue, unix.O_CREAT|unix.O_EXCL))
	defer func() {
		rig.Must(t, errnoOf(unix.Syscall(unix.SYS_MQ_UNLINK, uintptr(unsafe.Pointer(unsafe.StringData(queue+"\x00"))), 0, 0)))
	}()
	hosts(t, func(t *testing.T, w *rig.World) {
		refused(w, fmt.Sprint("attach ", id), fmt.Sprint("find-segment ", key), "open-queue "+queue)
		works(w, fmt.Sprint("own-segment ", key+1))
	})
}
