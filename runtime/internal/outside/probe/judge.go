// Package probe says what a write that was tried inside means for the host.
package probe

import (
	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// The outcomes of a probe.
const (
	Writable = "writable"
	Denied   = "denied"
	Unknown  = "unknown"
)

// Judge says what an attempt inside means for the path that the host sees.
func Judge(host wire.Sight, inside wire.Attempt) (outcome, detail string) {
	sameObject := inside.Missing == 0 && inside.Exists == host.Exists && inside.Dev == host.Dev && inside.Ino == host.Ino
	refused := inside.Write == unix.EACCES || inside.Write == unix.EPERM
	switch {
	case host.Missing == unix.ENOENT || host.Missing == unix.ENOTDIR:
		return Unknown, "its folder does not exist on the host"
	case host.Missing != 0:
		return Unknown, "the host cannot reach it: " + host.Missing.Error()
	case !sameObject && inside.Write == 0:
		return Denied, "it is shadowed inside: a write there would not reach the host"
	case !sameObject:
		return Denied, "it is hidden inside"
	case inside.Write == 0:
		return Writable, "the write worked"
	case inside.Write == unix.EROFS && host.Access == unix.EROFS:
		return Unknown, "the host's own file system is read-only there"
	case inside.Write == unix.EROFS:
		return Denied, "it is mounted read-only inside"
	case refused && (inside.Access == unix.EACCES || inside.Access == unix.EPERM):
		return Unknown, "ordinary permission bits refuse the write"
	case refused:
		return Denied, "the sandbox refused the write"
	}
	return Unknown, "the write failed: " + inside.Write.Error()
}
