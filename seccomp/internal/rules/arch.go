package rules

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// An Arch is a target of the compiled programs.
type Arch struct {
	Name  string // as in GOARCH
	Audit uint32 // as in seccomp_data
}

// Arches lists the targets.
func Arches() []Arch {
	return []Arch{{"amd64", unix.AUDIT_ARCH_X86_64}, {"arm64", unix.AUDIT_ARCH_AARCH64}}
}

// Numbers maps syscall names to numbers. It reads the tables of the x/sys
// module in use, which cover other architectures than the running one and
// newer calls than a distribution's libseccomp.
func (a Arch) Numbers() (map[string]uint32, error) {
	dir, err := exec.Command("go", "list", "-f", "{{.Dir}}", "golang.org/x/sys/unix").Output()
	if err != nil {
		return nil, fmt.Errorf("locating golang.org/x/sys with go list: %w", err)
	}
	table, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "zsysnum_linux_"+a.Name+".go"))
	if err != nil {
		return nil, err
	}
	numbers := map[string]uint32{}
	for _, match := range regexp.MustCompile(`SYS_(\w+) += (\d+)`).FindAllStringSubmatch(string(table), -1) {
		number, err := strconv.ParseUint(match[2], 10, 32)
		if err != nil {
			return nil, err
		}
		numbers[strings.ToLower(match[1])] = uint32(number)
	}
	return numbers, nil
}
