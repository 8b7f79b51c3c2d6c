//go:build seccomp

package compile

import (
	"bytes"
	"os"
	"testing"

	libseccomp "github.com/seccomp/libseccomp-golang"

	"github.com/paddock-sandbox/paddock/seccomp/internal/emulate"
	"github.com/paddock-sandbox/paddock/seccomp/internal/program"
	"github.com/paddock-sandbox/paddock/seccomp/internal/rules"
)

// Versions of libseccomp lay a program out differently. Where the bytes
// differ, the embedded and the fresh program must both behave as the rules say.
func TestEmbeddedProgramsAreFresh(t *testing.T) {
	for _, arch := range rules.Arches() {
		numbers, err := arch.Numbers()
		if err != nil {
			t.Fatal(err)
		}
		for _, stage := range rules.Stages() {
			fresh, err := Stage(stage, arch, numbers)
			if err != nil {
				t.Fatal(err)
			}
			embedded, err := os.ReadFile("../program/" + stage.Name.File(arch.Name))
			if err != nil {
				t.Fatal(err)
			}
			if err := emulate.Compare(program.Decode(nil, fresh), stage, arch, numbers); err != nil {
				t.Errorf("libseccomp miscompiles %s: %v", stage.Name.File(arch.Name), err)
			}
			if bytes.Equal(fresh, embedded) {
				continue
			}
			if err := emulate.Compare(program.Decode(nil, embedded), stage, arch, numbers); err != nil {
				t.Errorf("%s is stale; run go generate ./seccomp/...: %v", stage.Name.File(arch.Name), err)
			}
		}
	}
}

func TestNumbersAgreeWithLibseccomp(t *testing.T) {
	for _, arch := range rules.Arches() {
		numbers, err := arch.Numbers()
		if err != nil {
			t.Fatal(err)
		}
		target, err := libseccomp.GetArchFromString(arch.Name)
		if err != nil {
			t.Fatal(err)
		}
		compared := 0
		for name, number := range numbers {
			theirs, err := libseccomp.GetSyscallFromNameByArch(name, target)
			if err != nil || theirs < 0 {
				continue
			}
			compared++
			if uint32(theirs) != number {
				t.Errorf("%s on %s: x/sys has %d, libseccomp %d", name, arch.Name, number, theirs)
			}
		}
		if compared < 250 {
			t.Errorf("%s: only %d calls compared", arch.Name, compared)
		}
	}
}
