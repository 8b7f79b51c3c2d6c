//go:build integration

package bench_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/bench/internal/figures"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// call runs a benchmark that lives with another package's fixtures, from the test
// binary that `make bench` built, and returns a look-up of its metrics.
func call(b *testing.B, pkg, benchmark, rounds string) (metric func(unit string) float64) {
	cmd := exec.Command(rig.Need(b, filepath.Join(rig.Tools(), "bench", pkg+".test")),
		"-test.run=^$", "-test.bench=^"+benchmark+"$", "-test.benchtime="+rounds)
	// Without this variable it sets up a rig of its own.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "PADDOCK_TEST_SCRATCH=") })
	out, err := cmd.CombinedOutput()
	if err != nil {
		b.Fatalf("%v:\n%s", err, out)
	}
	fields := strings.Fields(string(out))
	return func(unit string) float64 {
		at := slices.Index(fields, unit)
		if at < 1 {
			b.Fatalf("no %s in:\n%s", unit, out)
		}
		value, err := strconv.ParseFloat(fields[at-1], 64)
		rig.Must(b, err)
		return value
	}
}

func alone(name, against string, value, base float64, target figures.Target) figures.Row {
	return figures.Row{Name: name, Unit: "ms", Against: against, Target: target, Cells: map[string]figures.Cell{figures.Paddock: {Value: value, Base: base}}}
}

func hook(b *testing.B) []figures.Row {
	metric := call(b, "roles", "BenchmarkHook", "300x")
	took := metric("ns/op") / 1e6
	return []figures.Row{alone("Hook decision", "running true", took, took/metric("x-true"), figures.Target{Value: 10})}
}

func oci(b *testing.B) []figures.Row {
	metric := call(b, "oci", "BenchmarkRun", "40x")
	return []figures.Row{
		alone("Container, no policy", "runc", metric("paddock-oci-ms"), metric("runc-ms"), figures.Target{Ratio: 1.2}),
		alone("Container with a policy", "runc", metric("policy-ms"), metric("runc-ms"), figures.Target{Ratio: 1.6}),
	}
}
