// Package rules holds the syscall policy as data. Only the generator and the
// tests import it; the launcher carries the compiled programs.
package rules

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/seccomp/internal/program"
)

// A Stage is one compiled program. Rules for the same call that differ in
// their verdict never overlap, so their order means nothing.
type Stage struct {
	Name    program.Stage
	Rules   []Rule
	Default program.Verdict
}

// A Rule gives its verdict to each of its calls when all conditions hold.
// Calls that an architecture lacks are left out there.
type Rule struct {
	Calls   []string
	When    []Condition
	Verdict program.Verdict
	// Only names the one architecture that the rule is for, or is "".
	Only string
}

// On returns the stage's rules for one architecture.
func (s Stage) On(arch Arch) []Rule {
	return slices.DeleteFunc(slices.Clone(s.Rules), func(r Rule) bool { return r.Only != "" && r.Only != arch.Name })
}

// A Condition holds when argument&Mask == Value or, if Differs is set, when
// the whole 64-bit argument differs from Value.
type Condition struct {
	Arg         uint
	Mask, Value uint64
	Differs     bool
}

// Stages lists every stage.
func Stages() []Stage {
	return []Stage{
		{program.Hazards, hazards(), program.Next},
		{program.Dumpable, dumpable(), program.Next},
		{program.Tracing, tracing(), program.Next},
		{program.FreeTimes, freeTimes(), program.Next},
		{program.Broker, broker(), program.Next},
		{program.Reads, reads(), program.Next},
		{program.SocketDetours, socketDetours(), program.Next},
		{program.Sockets, sockets(), program.Next},
		{program.SocketsUnbrokered, socketsUnbrokered(), program.Next},
		{program.Signals, signals(), program.Next},
		{program.SignalsUnbrokered, signalsUnbrokered(), program.Next},
		{program.Processes, processes(), program.Next},
		{program.IPC, ipc(program.Notify), program.Next},
		{program.IPCUnbrokered, ipc(program.Errno(unix.ENOSYS)), program.Next},
		{program.Lookups, lookups(), program.Next},
		{program.Muted, muted(), program.Next},
		{program.Allowed, allowed(), program.Next},
		{program.Refused, refused(), program.Errno(unix.ENOSYS)},
		// Rest ends a filter that is stacked on the allow-list, which has the last word.
		{program.Rest, nil, program.Allow},
		{program.Worker, worker(), program.Allow},
	}
}

func rule(verdict program.Verdict, calls string, when ...Condition) Rule {
	return Rule{Calls: strings.Fields(calls), When: when, Verdict: verdict}
}

// is compares the low 32 bits only. The kernel drops the rest of an int
// argument, so a 64-bit comparison is dodged by setting any high bit.
func is(arg uint, value uint32) Condition {
	return Condition{Arg: arg, Mask: 0xffffffff, Value: uint64(value)}
}

// among holds for count numbers from first on. count is a power of two, and divides first.
func among(arg uint, first, count uint32) Condition {
	return Condition{Arg: arg, Mask: uint64(^(count - 1)), Value: uint64(first)}
}

func has(arg uint, bit uint64) Condition {
	return Condition{Arg: arg, Mask: bit, Value: bit}
}

// isNot also holds when only the high bits differ, so it suits verdicts that
// refuse or notify, never one that allows.
func isNot(arg uint, value uint32) Condition {
	return Condition{Arg: arg, Value: uint64(value), Differs: true}
}

// each makes one rule a value, for an argument that may equal any of them.
func each(verdict program.Verdict, calls string, arg uint, values ...uint32) []Rule {
	rules := make([]Rule, len(values))
	for i, value := range values {
		rules[i] = rule(verdict, calls, is(arg, value))
	}
	return rules
}

// anyBit makes one rule for each bit of mask.
func anyBit(verdict program.Verdict, calls string, arg uint, mask uint64) []Rule {
	var rules []Rule
	for ; mask != 0; mask &= mask - 1 {
		rules = append(rules, rule(verdict, calls, has(arg, mask&-mask)))
	}
	return rules
}
