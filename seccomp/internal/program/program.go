// Package program holds the compiled filter stages and links a choice of them
// into one BPF program, which loads faster than a stack of filters.
package program

import (
	"embed"
	"encoding/binary"
	"fmt"

	"golang.org/x/sys/unix"
)

//go:generate go run -tags seccomp ../generate

//go:embed amd64 arm64
var compiled embed.FS

// A Stage names one separately compiled group of rules.
type Stage string

// The stages. Package rules defines them.
const (
	Hazards           Stage = "hazards"
	Dumpable          Stage = "dumpable"
	Tracing           Stage = "tracing"
	Broker            Stage = "broker"
	FreeTimes         Stage = "free-times"
	Reads             Stage = "reads"
	SocketDetours     Stage = "socket-detours"
	Sockets           Stage = "sockets"
	SocketsUnbrokered Stage = "sockets-unbrokered"
	Signals           Stage = "signals"
	SignalsUnbrokered Stage = "signals-unbrokered"
	Processes         Stage = "processes"
	IPC               Stage = "ipc"
	IPCUnbrokered     Stage = "ipc-unbrokered"
	Lookups           Stage = "lookups"
	Muted             Stage = "muted"
	Allowed           Stage = "allowed"
	Refused           Stage = "refused"
	Rest              Stage = "rest"
	Worker            Stage = "worker"
)

// File is where the stage is kept, relative to this package.
func (s Stage) File(arch string) string { return arch + "/" + string(s) + ".bpf" }

// A Verdict is a filter's return value.
type Verdict uint32

// The verdicts besides Errno.
const (
	Allow  Verdict = unix.SECCOMP_RET_ALLOW
	Notify Verdict = unix.SECCOMP_RET_USER_NOTIF
	Kill   Verdict = unix.SECCOMP_RET_KILL_PROCESS
	// Next leaves the call to the following stage. Link turns it into a jump;
	// on its own it is an errno that no call has.
	Next Verdict = unix.SECCOMP_RET_ERRNO | 0xffe
)

// Errno fails the call with e, or skips it and reports success if e is 0.
func Errno(e unix.Errno) Verdict { return unix.SECCOMP_RET_ERRNO | Verdict(e) }

const instructionSize = 8

// Link joins stages so that the first verdict other than Next stands.
func Link(arch string, stages ...Stage) ([]unix.SockFilter, error) {
	linked := make([]unix.SockFilter, 0, 1024)
	for i, stage := range stages {
		code, err := compiled.ReadFile(stage.File(arch))
		if err != nil {
			return nil, fmt.Errorf("no syscall filter for %s: %w", arch, err)
		}
		start := len(linked)
		linked = Decode(linked, code)
		if i == len(stages)-1 {
			break
		}
		for at := start; at < len(linked); at++ {
			if linked[at].Code == unix.BPF_RET|unix.BPF_K && Verdict(linked[at].K) == Next {
				linked[at] = unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JA, K: uint32(len(linked) - at - 1)}
			}
		}
	}
	return linked, nil
}

// Decode appends the instructions in code, which is little-endian like both targets.
func Decode(to []unix.SockFilter, code []byte) []unix.SockFilter {
	for ; len(code) >= instructionSize; code = code[instructionSize:] {
		to = append(to, unix.SockFilter{
			Code: binary.LittleEndian.Uint16(code),
			Jt:   code[2],
			Jf:   code[3],
			K:    binary.LittleEndian.Uint32(code[4:]),
		})
	}
	return to
}
