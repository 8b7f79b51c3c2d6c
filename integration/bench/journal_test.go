//go:build integration

package bench_test

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/integration/bench/internal/figures"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

const journalOff = "--no-undo"

func init() {
	rig.Workload("rewrite", func([]string) (err error) {
		for i := 0; i < 10_000 && err == nil; i++ {
			err = os.WriteFile(fmt.Sprintf("work/d%d/f%d.txt", i/100, i), bytes.Repeat([]byte("rewritten\n"), 200), 0o644)
		}
		return err
	})
	rig.Workload("churn", func([]string) (err error) {
		for i := 0; i < 1_000_000 && err == nil; i++ {
			if i%1000 == 0 {
				_ = os.Mkdir(fmt.Sprint(i/1000), 0o755)
			}
			err = os.Symlink("x", fmt.Sprintf("%d/%d", i/1000, i))
		}
		return err
	})
}

func (p *project) timed(program string, args ...string) float64 {
	cmd := p.Program(program, args...)
	began := time.Now()
	p.Run(cmd).OK()
	return milliseconds(time.Since(began))
}

// journalCost times whole runs, so with the account at their end.
func journalCost(b *testing.B) (rows []figures.Row) {
	p := withTree(b)
	for _, c := range []struct {
		name           string
		target         float64
		rounds         int
		before, script string
	}{
		{"Journal: launch", 1.05, 200, "", "true"},
		{"Journal: create 10,000 files", 1.1, 7, "rm -rf work; mkdir work; sync -f .", "tar -xf files.tar -C work"},
		{"Journal: remove 10,000 files", 1.5, 7, "rm -rf work; cp -a tree work; sync -f .", "rm -r work"},
		{"Journal: rewrite 10,000 files", 1.5, 7, "rm -rf work; cp -a tree work; sync -f .", "workload rewrite"},
	} {
		medians := interleave(c.rounds, []string{figures.Paddock, journalOff}, func(contender string, _ int) (float64, bool) {
			p.Native(c.before).OK()
			return p.timed("paddock", "run", fmt.Sprint("--no-undo=", contender == journalOff), "--", "sh", "-c", c.script), true
		})
		rows = append(rows, figures.Row{Name: c.name, Unit: "ms", Against: journalOff, Target: figures.Target{Ratio: c.target},
			Cells: map[string]figures.Cell{figures.Paddock: {Value: medians[figures.Paddock], Base: medians[journalOff]}}})
	}
	return rows
}

func undoing(b *testing.B) (rows []figures.Row) {
	p := withTree(b)
	for _, c := range [][2]string{{"Undo 10,000 removals", "rm -r work"}, {"Undo 10,000 rewrites", "workload rewrite"}} {
		medians := interleave(5, []string{native, figures.Paddock}, func(contender string, _ int) (float64, bool) {
			if p.Native("rm -rf work; sync -f .").OK(); contender == native {
				return p.timed("cp", "-a", "tree", "work"), true
			}
			p.Native("cp -a tree work && paddock run -- " + c[1] + " && sync -f .").OK()
			took := p.timed("paddock", "undo")
			p.Native("diff -r tree work").OK()
			return took, true
		})
		rows = append(rows, against(native, c[0], "ms", figures.Target{Ratio: 3}, medians))
	}
	return rows
}

// millionChanges compares the largest of a run's processes, the launcher among them, with that of a run that unpacks 10,000 files.
func millionChanges(b *testing.B) []figures.Row {
	p := withArchive(b)
	peak := func(command ...string) float64 {
		// By way of time, since a child starts with the peak of the process that forked it.
		p.Run(p.Program("time", append([]string{"-f", "%M", "-o", p.Outside + "/peak", "paddock", "run", "--"}, command...)...)).OK().Says("files changed")
		kib, err := strconv.ParseFloat(strings.TrimSpace(p.Read(p.Outside+"/peak")), 64)
		rig.Must(b, err)
		return kib / 1024
	}
	few, many := peak("tar", "-xf", "files.tar"), peak("workload", "churn")
	return []figures.Row{{Name: "Peak memory at a million changes", Unit: "MiB", Against: "10,000 changes",
		Cells: map[string]figures.Cell{figures.Paddock: {Value: many, Base: few}}}}
}
