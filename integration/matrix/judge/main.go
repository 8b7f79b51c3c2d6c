// Command judge runs on a guest or a box, as root. It takes the machine's file,
// runs the test binaries beside it, and prints the result line only if every
// test that the file names ran and passed.
package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/integration/matrix/internal/machine"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: judge MACHINE.toml")
		os.Exit(2)
	}
	if err := run(os.Args[1]); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	fmt.Println(machine.Passed)
}

func run(file string) error {
	file, err := filepath.Abs(file)
	if err != nil {
		return err
	}
	m, err := machine.Load(file)
	if err != nil {
		return err
	}
	if len(m.Tests) == 0 {
		return fmt.Errorf("%s names no tests", file)
	}
	for _, name := range slices.Sorted(maps.Keys(m.Tests)) {
		if failure := runPackage(m, file, name); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", name, failure))
		}
	}
	return err
}

func runPackage(m *machine.Machine, file, name string) error {
	dir := filepath.Dir(file)
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(dir, filepath.Base(name)+".test"), args...)
		cmd.Env = append(os.Environ(), machine.FileVar+"="+file, "PADDOCK_TEST_BINARIES="+filepath.Join(dir, "bin"))
		if !m.User.Namespaces && name != machine.Enforce {
			cmd.Env = append(cmd.Env, "PADDOCK_TEST_MODES=none")
		}
		cmd.Stderr = os.Stdout
		return cmd
	}
	// Only the first part of a pattern picks top-level tests.
	top, _, _ := strings.Cut(m.Tests[name], "/")
	listed, err := command("-test.list", top).Output()
	if err != nil {
		return err
	}
	var printed strings.Builder
	cmd := command("-test.v", "-test.run", m.Tests[name])
	cmd.Stdout = io.MultiWriter(os.Stdout, &printed)
	return errors.Join(cmd.Run(), account(strings.Fields(string(listed)), printed.String()))
}

// account fails unless there are tests, each has passed, and nothing was skipped.
func account(listed []string, printed string) (err error) {
	tests := slices.DeleteFunc(listed, func(name string) bool { return !strings.HasPrefix(name, "Test") })
	if len(tests) == 0 {
		return errors.New("no test matches")
	}
	for _, test := range tests {
		if !strings.Contains("\n"+printed, "\n--- PASS: "+test+" (") {
			err = errors.Join(err, fmt.Errorf("%s did not pass", test))
		}
	}
	for line := range strings.Lines(printed) {
		if skipped, ok := strings.CutPrefix(strings.TrimSpace(line), "--- SKIP: "); ok {
			err = errors.Join(err, fmt.Errorf("skipped %s", skipped))
		}
	}
	return err
}
