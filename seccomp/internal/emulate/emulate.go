// Package emulate runs seccomp programs in a BPF interpreter, for tests.
package emulate

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/seccomp/internal/program"
	"github.com/paddock-sandbox/paddock/seccomp/internal/rules"
)

// A Call is the part of seccomp_data that filters read.
type Call struct {
	Arch, Number uint32
	Args         [6]uint64
}

// A Machine runs one program.
type Machine struct{ vm *bpf.VM }

// New loads filter into the interpreter.
func New(filter []unix.SockFilter) (Machine, error) {
	instructions := make([]bpf.Instruction, len(filter))
	for i, f := range filter {
		instructions[i] = bpf.RawInstruction{Op: f.Code, Jt: f.Jt, Jf: f.Jf, K: f.K}.Disassemble()
	}
	vm, err := bpf.NewVM(instructions)
	return Machine{vm}, err
}

// Run returns the program's verdict on c.
func (m Machine) Run(c Call) (program.Verdict, error) {
	words := []uint32{c.Number, c.Arch, 0, 0}
	for _, arg := range c.Args {
		words = append(words, uint32(arg), uint32(arg>>32))
	}
	// The interpreter is for packets, so it loads each word as big-endian.
	var data []byte
	for _, word := range words {
		data = binary.BigEndian.AppendUint32(data, word)
	}
	verdict, err := m.vm.Run(data)
	return program.Verdict(verdict), err
}

// Compare checks that filter answers as the stage's rules say: for every
// syscall number, and for arguments on and around every condition.
func Compare(filter []unix.SockFilter, stage rules.Stage, arch rules.Arch, numbers map[string]uint32) error {
	machine, err := New(filter)
	if err != nil {
		return err
	}
	byNumber := map[uint32][]rules.Rule{}
	for _, rule := range stage.On(arch) {
		for _, name := range rule.Calls {
			if number, exists := numbers[name]; exists {
				byNumber[number] = append(byNumber[number], rule)
			}
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for number := range uint32(1024) {
		for _, args := range samples(random, byNumber[number]) {
			want := stage.Default
			for _, rule := range byNumber[number] {
				if matches(rule, args) {
					want = rule.Verdict
				}
			}
			got, err := machine.Run(Call{arch.Audit, number, args})
			if err != nil {
				return err
			}
			if got != want {
				return fmt.Errorf("syscall %d%#x: program answers %#x, rules say %#x", number, args, got, want)
			}
		}
	}
	return nil
}

func matches(rule rules.Rule, args [6]uint64) bool {
	return !slices.ContainsFunc(rule.When, func(c rules.Condition) bool {
		if c.Differs {
			return args[c.Arg] == c.Value
		}
		return args[c.Arg]&c.Mask != c.Value
	})
}

// samples has each rule's own values, and those with any one bit flipped.
func samples(random *rand.Rand, list []rules.Rule) [][6]uint64 {
	var noise [6]uint64
	for i := range noise {
		noise[i] = random.Uint64()
	}
	all := [][6]uint64{{}, noise}
	for _, rule := range list {
		var exact [6]uint64
		for _, c := range rule.When {
			exact[c.Arg] = c.Value
		}
		all = append(all, exact)
		for _, c := range rule.When {
			for bit := range 64 {
				near := exact
				near[c.Arg] ^= 1 << bit
				all = append(all, near)
			}
		}
	}
	return all
}
