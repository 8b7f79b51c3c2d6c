//go:build integration

// Package bench_test is the program behind `make bench`. It is a benchmark so that it can use the rig.
package bench_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/integration/bench/internal/figures"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

var (
	only = flag.String("cases", "", "measure only the cases that match this `regexp`, and write no file")
	docs = flag.String("docs", "", "the `folder` of performance.md, which a full run fills in")
)

func TestMain(m *testing.M) { rig.Main(m) }

var cases = []struct {
	name    string
	measure func(*testing.B) []figures.Row
}{
	{"launch", launch}, {"hyperfine", launchByHyperfine}, {"untar", untar}, {"git-add", gitAdd}, {"switch", switchBranch}, {"npm-ci", cleanInstall},
	{"build", coldBuild}, {"search", search},
	{"denied-build", deniedBuild}, {"denied-search", deniedSearch},
	{"journal", journalCost}, {"undo", undoing}, {"million", millionChanges},
	{"proxy", proxy}, {"inspect", inspection}, {"hook", hook}, {"delegate", delegation}, {"memory", memory}, {"oci", oci},
	{"growth-rules", growthInRules}, {"growth-files", growthInFiles}, {"growth-commits", growthInCommits}, {"growth-sandboxes", growthInSandboxes},
}

// BenchmarkAll needs -benchtime 1x: each case chooses its own number of rounds.
func BenchmarkAll(b *testing.B) {
	filter, err := regexp.Compile(*only)
	rig.Must(b, err)
	var rows []figures.Row
	var names []string
	for _, c := range cases {
		names = append(names, c.name)
		if filter.MatchString(c.name) {
			b.Run(c.name, func(b *testing.B) { rows = append(rows, c.measure(b)...) })
		}
	}
	if len(rows) == 0 {
		b.Fatalf("nothing was measured; the cases are %s", strings.Join(names, ", "))
	}
	report := figures.Table(rows) + "\n" + machine(b)
	fmt.Print("\n", report, "\n")
	if *only == "" && *docs != "" && !b.Failed() {
		publish(b, report, figures.Plot(rows))
	}
}

func publish(b *testing.B, report, plot string) {
	path := filepath.Join(*docs, "performance.md")
	old, err := os.ReadFile(path)
	rig.Must(b, err)
	page, err := figures.Splice(string(old), "\n"+report+"\n![The table's ratios as bars](performance.svg)\n\n")
	rig.Must(b, err)
	rig.Must(b, os.WriteFile(filepath.Join(*docs, "performance.svg"), []byte(plot), 0o644))
	rig.Must(b, os.WriteFile(path, []byte(page), 0o644))
}

func machine(b *testing.B) string {
	w := newProject(b)
	ask := func(script string) string { return strings.TrimSpace(w.Native(script).OK().Stdout) }
	return fmt.Sprintf("Measured on %s with %d cores (%s), Linux %s, on %s.\npaddock %s, %s, sandbox-runtime %s on Node.js %s, runc %s.\n",
		time.Now().Format(time.DateOnly), runtime.NumCPU(), ask("sed -n '/^model name/{s/.*: //p;q}' /proc/cpuinfo"), ask("uname -r"), ask("findmnt -no FSTYPE -T . | tail -1"),
		ask("paddock --version | sed -n '1s/.* //p'"), ask("bwrap --version"), ask(srt()+" --version"), ask("node --version"), ask("runc --version | sed -n '1s/.* //p'"))
}
