// Package confine takes privileges away from the calling thread, which must be
// locked. Other threads keep theirs; processes forked from this one inherit the loss.
package confine

import ll "github.com/landlock-lsm/go-landlock/landlock/syscall"

// Access is what a rule allows on a path and below it.
type Access int

const (
	// List shows the names in folders, but no file's content.
	List Access = iota
	// Read also opens and runs files.
	Read
	// Write is Read with every change but making a device.
	Write
	// Device reads, writes and controls existing files.
	Device
	// Connect reaches a Unix socket that the host listens on.
	Connect
)

// Rule grants access to a path. A path that is absent gets nothing.
type Rule struct {
	Path   string
	Access Access
}

// Ruleset is one Landlock layer.
type Ruleset struct {
	// ABI is the version to enforce. Zero applies no layer.
	ABI   int
	Rules []Rule
	// LimitTCP allows connections to Ports only. It is for hosts that give no finer means.
	LimitTCP bool
	Ports    []uint16
}

// The first ABI that has each feature.
const (
	ABIRefer       = 2
	ABITruncate    = 3
	abiTCP         = 4
	abiIoctl       = 5
	ABIScopes      = 6
	ABIResolveUnix = 9
)

const (
	readRights   = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSReadDir
	changeRights = ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSRefer | ll.AccessFSRemoveDir | ll.AccessFSRemoveFile |
		ll.AccessFSMakeDir | ll.AccessFSMakeReg | ll.AccessFSMakeSock | ll.AccessFSMakeFifo | ll.AccessFSMakeSym
	// fileRights are those that the kernel accepts on something other than a folder.
	fileRights = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate |
		ll.AccessFSIoctlDev | ll.AccessFSResolveUnix
)

func (a Access) rights() uint64 {
	switch a {
	case List:
		return ll.AccessFSReadDir
	case Read:
		return readRights
	case Write:
		return readRights | changeRights | ll.AccessFSIoctlDev
	case Device:
		return ll.AccessFSReadDir | ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSIoctlDev
	case Connect:
		return ll.AccessFSResolveUnix
	}
	return 0
}

// handled is everything that the ABI can refuse. What a layer does not handle, it allows.
func (r Ruleset) handled() ll.RulesetAttr {
	attr := ll.RulesetAttr{HandledAccessFS: ll.AccessFSRefer - 1}
	for _, added := range []struct {
		abi   int
		right uint64
	}{{ABIRefer, ll.AccessFSRefer}, {ABITruncate, ll.AccessFSTruncate}, {abiIoctl, ll.AccessFSIoctlDev}, {ABIResolveUnix, ll.AccessFSResolveUnix}} {
		if r.ABI >= added.abi {
			attr.HandledAccessFS |= added.right
		}
	}
	if r.LimitTCP && r.ABI >= abiTCP {
		attr.HandledAccessNet = ll.AccessNetConnectTCP
	}
	if r.ABI >= ABIScopes {
		attr.Scoped = ll.ScopeAbstractUnixSocket | ll.ScopeSignal
	}
	return attr
}
