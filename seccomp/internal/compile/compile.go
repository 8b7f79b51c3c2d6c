//go:build seccomp

// Package compile turns rules into BPF with libseccomp.
package compile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	libseccomp "github.com/seccomp/libseccomp-golang"
	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/seccomp/internal/program"
	"github.com/paddock-sandbox/paddock/seccomp/internal/rules"
)

const binaryTree = 2

// Stage compiles one stage for arch, whose syscall numbers are given.
//
// libseccomp translates calls to a foreign architecture by name, and so fails
// on any call newer than itself. Native numbers pass unexamined. The targets
// share word size and byte order, so the stage is compiled as if native, with
// the target's numbers, and then given the target's architecture check.
func Stage(stage rules.Stage, arch rules.Arch, numbers map[string]uint32) ([]byte, error) {
	filter, err := libseccomp.NewFilter(action(stage.Default))
	if err != nil {
		return nil, err
	}
	defer filter.Release()
	if err := errors.Join(filter.SetBadArchAction(libseccomp.ActKillProcess), filter.SetOptimize(binaryTree)); err != nil {
		return nil, err
	}
	for _, rule := range stage.On(arch) {
		for _, call := range rule.Calls {
			number, exists := numbers[call]
			if !exists {
				continue
			}
			err := filter.AddRuleConditionalExact(libseccomp.ScmpSyscall(number), action(rule.Verdict), conditions(rule.When))
			if err != nil {
				return nil, fmt.Errorf("stage %s, %s on %s: %w", stage.Name, call, arch.Name, err)
			}
		}
	}
	code, err := export(filter)
	if err != nil {
		return nil, err
	}
	return code, retarget(code, arch)
}

func action(verdict program.Verdict) libseccomp.ScmpAction {
	switch verdict {
	case program.Allow:
		return libseccomp.ActAllow
	case program.Notify:
		return libseccomp.ActNotify
	default:
		return libseccomp.ActErrno.SetReturnCode(int16(verdict & unix.SECCOMP_RET_DATA))
	}
}

func conditions(when []rules.Condition) []libseccomp.ScmpCondition {
	var list []libseccomp.ScmpCondition
	for _, c := range when {
		condition := libseccomp.ScmpCondition{Argument: c.Arg, Op: libseccomp.CompareMaskedEqual, Operand1: c.Mask, Operand2: c.Value}
		if c.Differs {
			condition = libseccomp.ScmpCondition{Argument: c.Arg, Op: libseccomp.CompareNotEqual, Operand1: c.Value}
		}
		list = append(list, condition)
	}
	return list
}

// export goes through a file because libseccomp before 2.6 writes only to one.
func export(filter *libseccomp.ScmpFilter) ([]byte, error) {
	fd, err := unix.MemfdCreate("bpf", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "bpf")
	defer file.Close()
	if err := filter.ExportBPF(file); err != nil {
		return nil, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	return io.ReadAll(file)
}

// retarget rewrites the constant in the opening "load arch; jump if equal".
func retarget(code []byte, arch rules.Arch) error {
	const archOffset, secondConstant = 4, 12
	head := program.Decode(nil, code)
	if len(head) < 2 || head[0].Code != unix.BPF_LD|unix.BPF_W|unix.BPF_ABS || head[0].K != archOffset ||
		head[1].Code != unix.BPF_JMP|unix.BPF_JEQ|unix.BPF_K {
		return errors.New("libseccomp's program does not open with an architecture check")
	}
	binary.LittleEndian.PutUint32(code[secondConstant:], arch.Audit)
	return nil
}
