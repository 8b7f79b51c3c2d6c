// Package confine takes privileges away, mostly from the calling thread alone, which must be
// locked. Processes forked from it inherit the loss. initproc/privileges.go gives the order.
package confine

import (
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

const (
	readRights   = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSReadDir
	changeRights = ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSRefer | ll.AccessFSRemoveDir | ll.AccessFSRemoveFile |
		ll.AccessFSMakeDir | ll.AccessFSMakeReg | ll.AccessFSMakeSock | ll.AccessFSMakeFifo | ll.AccessFSMakeSym
	// fileRights are those that the kernel accepts on something other than a folder.
	fileRights = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate |
		ll.AccessFSIoctlDev | ll.AccessFSResolveUnix
)

func rightsOf(a wire.Access) uint64 {
	switch a {
	case wire.List:
		return ll.AccessFSReadDir
	case wire.Read:
		return readRights
	case wire.Write:
		return readRights | changeRights | ll.AccessFSIoctlDev
	case wire.Device:
		return ll.AccessFSReadDir | ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSIoctlDev
	case wire.Connect:
		return ll.AccessFSResolveUnix
	}
	return 0
}

// handled is everything that the ABI can refuse. What a layer does not handle, it allows.
func handled(r wire.Ruleset) ll.RulesetAttr {
	attr := ll.RulesetAttr{HandledAccessFS: ll.AccessFSRefer - 1}
	for _, added := range []struct {
		abi   int
		right uint64
	}{{policy.ABIRefer, ll.AccessFSRefer}, {policy.ABITruncate, ll.AccessFSTruncate}, {policy.ABIIoctl, ll.AccessFSIoctlDev}, {policy.ABIResolveUnix, ll.AccessFSResolveUnix}} {
		if r.ABI >= added.abi {
			attr.HandledAccessFS |= added.right
		}
	}
	if r.LimitTCP && r.ABI >= policy.ABITCP {
		attr.HandledAccessNet = ll.AccessNetConnectTCP
	}
	if r.ABI >= policy.ABIScopes {
		attr.Scoped = ll.ScopeAbstractUnixSocket | ll.ScopeSignal
	}
	return attr
}
