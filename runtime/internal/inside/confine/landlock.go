package confine

import (
	"errors"
	"fmt"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// Landlock applies the layer to this thread. It uses go-landlock's system calls
// directly, because that library's own Restrict confines every thread of a process.
func Landlock(set wire.Ruleset) error {
	if set.ABI == 0 {
		return nil
	}
	attr := handled(set)
	fd, err := ll.LandlockCreateRuleset(&attr, 0)
	if err != nil {
		return fmt.Errorf("creating a Landlock ruleset for ABI %d: %w", set.ABI, err)
	}
	defer unix.Close(fd)
	layer := layer{fd: fd, handled: attr.HandledAccessFS}
	for _, rule := range set.Rules {
		if err := layer.allowPath(rule); err != nil {
			return fmt.Errorf("adding the Landlock rule for %s: %w", rule.Path, err)
		}
	}
	for stream := range 3 {
		layer.allowReopen(stream)
	}
	if attr.HandledAccessNet != 0 {
		for _, port := range set.Ports {
			if err := ll.LandlockAddNetPortRule(fd, &ll.NetPortAttr{AllowedAccess: ll.AccessNetConnectTCP, Port: uint64(port)}, 0); err != nil {
				return fmt.Errorf("adding the Landlock rule for port %d: %w", port, err)
			}
		}
	}
	if err := ll.LandlockRestrictSelf(fd, 0); err != nil {
		return fmt.Errorf("applying Landlock: %w", err)
	}
	return nil
}

type layer struct {
	fd      int
	handled uint64
}

func (l layer) allowPath(rule wire.Rule) error {
	// Rules hold real paths. A link that appeared since then must not move the grant.
	fd, err := unix.Openat2(unix.AT_FDCWD, rule.Path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) || errors.Is(err, unix.EACCES) {
		return nil
	}
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	rights := rightsOf(rule.Access)
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		rights &= fileRights
	}
	return l.allow(fd, rights)
}

// allowReopen lets /dev/stdout and its kin be opened again, with no more access than the stream has.
func (l layer) allowReopen(stream int) {
	var stat unix.Stat_t
	flags, err := unix.FcntlInt(uintptr(stream), unix.F_GETFL, 0)
	if err != nil || flags&unix.O_PATH != 0 || unix.Fstat(stream, &stat) != nil || stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		return
	}
	var rights uint64
	if flags&unix.O_ACCMODE != unix.O_WRONLY {
		rights |= ll.AccessFSReadFile
	}
	if flags&unix.O_ACCMODE != unix.O_RDONLY {
		rights |= ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSIoctlDev
	}
	// Pipes and sockets take no rule and need none.
	_ = l.allow(stream, rights)
}

func (l layer) allow(fd int, rights uint64) error {
	if rights &= l.handled; rights == 0 {
		return nil
	}
	return ll.LandlockAddPathBeneathRule(l.fd, &ll.PathBeneathAttr{AllowedAccess: rights, ParentFd: fd}, 0)
}
