//go:build integration

package rig

import (
	"fmt"
	"os"
	"path/filepath"
)

// workloadProgram is the name under which the test binary is on every world's PATH.
const workloadProgram = "workload"

var workloads = map[string]func(args []string) error{}

// Workload registers Go code that a test runs as the command `workload NAME ARG...`,
// inside a sandbox or natively. Call it from init. An error prints and exits 1.
func Workload(name string, run func(args []string) error) { workloads[name] = run }

// Self is the path of the `workload` program.
func Self() string { return filepath.Join(Bin(), workloadProgram) }

func runWorkload() {
	if filepath.Base(os.Args[0]) != workloadProgram {
		return
	}
	if len(os.Args) < 2 || workloads[os.Args[1]] == nil {
		exitOn(fmt.Errorf("no such workload: %q", os.Args[1:]))
	}
	if err := workloads[os.Args[1]](os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
