package fence

import (
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// FindProgram finds paddock beside the running program, then on PATH.
func FindProgram() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	path, err := exec.LookPath(filepath.Join(filepath.Dir(self), "paddock"))
	if err != nil {
		// LookPath refuses a relative entry of PATH, which would lead into the bundle.
		if path, err = exec.LookPath("paddock"); err != nil {
			return "", fmt.Errorf("a policy needs the paddock program, which is neither beside %s nor on PATH; install it there", self)
		}
	}
	if err := checkStatic(path); err != nil {
		return "", fmt.Errorf("%s cannot enforce a policy in a container: %w; build it with CGO_ENABLED=0", path, err)
	}
	return path, nil
}

// checkStatic refuses a program that would run the image's loader or interpreter before any confinement.
func checkStatic(path string) error {
	file, err := elf.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return errors.New("it is dynamically linked")
	}
	return nil
}
