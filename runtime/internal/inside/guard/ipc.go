package guard

import (
	"sync"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/inside/notify"
)

// ipcKind guards one kind of System V object. We create the objects, so we
// know which ids are the sandbox's.
type ipcKind struct {
	flagsArg int // of the kind's get call
	creating sync.Mutex
	own      recent[int, struct{}]
}

func guardIPC(all handlers) {
	add := func(flagsArg int, get int32, uses ...int32) {
		kind := &ipcKind{flagsArg: flagsArg}
		all[get] = kind.get
		for _, nr := range uses {
			all[nr] = kind.use
		}
	}
	add(2, unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL)
	add(2, unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL)
	add(1, unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL)
}

func (k *ipcKind) get(c *notify.Call) notify.Reply {
	k.creating.Lock()
	defer k.creating.Unlock()
	call := func(flags int) (int, unix.Errno) {
		args := c.Args
		args[k.flagsArg] = uint64(flags)
		id, _, errno := unix.Syscall(uintptr(c.Nr), uintptr(args[0]), uintptr(args[1]), uintptr(args[2]))
		return int(id), errno
	}
	flags := c.Int(k.flagsArg)
	if c.Int(0) == unix.IPC_PRIVATE || flags&unix.IPC_CREAT != 0 {
		id, errno := call(flags | unix.IPC_EXCL)
		if errno == 0 {
			k.own.put(id, struct{}{})
			return notify.Value(int64(id))
		}
		if errno != unix.EEXIST || flags&unix.IPC_EXCL != 0 {
			return notify.Error(errno)
		}
	}
	id, errno := call(flags &^ unix.IPC_CREAT)
	if errno != 0 {
		return notify.Error(errno)
	}
	if _, own := k.own.get(id); !own {
		return notify.Error(unix.EACCES)
	}
	return notify.Value(int64(id))
}

// use answers for the host's objects as an IPC namespace would: no such id.
func (k *ipcKind) use(c *notify.Call) notify.Reply {
	if _, own := k.own.get(c.Int(0)); !own {
		return notify.Error(unix.EINVAL)
	}
	return notify.Continue()
}
