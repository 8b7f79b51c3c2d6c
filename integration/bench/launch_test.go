//go:build integration

package bench_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/integration/bench/internal/figures"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// launches times a sandbox of `true` in each project, started together, until the last has ended.
func launches(contender string, projects ...*project) float64 {
	cmds, waits := make([]*exec.Cmd, len(projects)), make([]func() rig.Result, len(projects))
	for i, p := range projects {
		cmds[i] = p.under(contender, "true")
	}
	began := time.Now()
	for i, p := range projects {
		waits[i] = p.Start(cmds[i])
	}
	for _, wait := range waits {
		wait().OK()
	}
	return milliseconds(time.Since(began))
}

func launch(b *testing.B) []figures.Row {
	p := newProject(b)
	// Every layer must be on, or the figure means nothing.
	p.Paddock("run", "--strict", "--", "true").OK()
	medians := interleave(200, sandboxes, func(contender string, round int) (float64, bool) {
		if sitsOut(contender, round) {
			return 0, false
		}
		return launches(contender, p), true
	})
	return []figures.Row{against(figures.Bubblewrap, "Launch", "ms", figures.Target{Ratio: 2.2}, medians)}
}

// hyperfine spends less on starting a program than Go does, so its ratio is the higher one.
func launchByHyperfine(b *testing.B) []figures.Row {
	p := newProject(b)
	medians := interleave(5, []string{figures.Paddock, figures.Bubblewrap}, func(contender string, _ int) (float64, bool) {
		command := strings.Join(p.under(contender, "true").Args, " ")
		p.Run(p.Program("hyperfine", "--shell=none", "--warmup=10", "--runs=60", "--export-json", p.Outside+"/times", command)).OK()
		var times struct{ Results []struct{ Median float64 } }
		rig.Must(b, json.Unmarshal([]byte(p.Read(p.Outside+"/times")), &times))
		return times.Results[0].Median * 1e3, true
	})
	return []figures.Row{against(figures.Bubblewrap, "Launch, by hyperfine", "ms", figures.Target{Ratio: 2.2}, medians)}
}

// sized is a sandbox at one size of a workload.
type sized struct {
	contender string
	size      int
}

type growth map[sized]float64

func grow(rounds int, sizes []int, sample func(sized) float64) growth {
	var entrants []sized
	for _, contender := range sandboxes {
		for _, size := range sizes {
			entrants = append(entrants, sized{contender, size})
		}
	}
	return interleave(rounds, entrants, func(entrant sized, round int) (float64, bool) {
		if sitsOut(entrant.contender, round) {
			return 0, false
		}
		return sample(entrant), true
	})
}

// row compares each sandbox with itself.
func (g growth) row(name, against string, large, small int, target figures.Target) figures.Row {
	row := figures.Row{Name: name, Unit: "ms", Against: "itself with " + against, Target: target, Cells: map[string]figures.Cell{}}
	for _, contender := range sandboxes {
		row.Cells[contender] = figures.Cell{Value: g[sized{contender, large}], Base: g[sized{contender, small}]}
	}
	return row
}

func growthInRules(b *testing.B) []figures.Row {
	sizes, projects := []int{30, 300}, map[int]*project{}
	for _, size := range sizes {
		p, paths := newProject(b), make([]string, size)
		for i := range paths {
			paths[i] = fmt.Sprintf("d%d/f%d", i/10, i)
			p.Write(paths[i], "")
		}
		p.rules(paths, nil)
		projects[size] = p
	}
	g := grow(21, sizes, func(s sized) float64 { return launches(s.contender, projects[s.size]) })
	return []figures.Row{g.row("Launch with 300 deny rules", "30", 300, 30, figures.Target{})}
}

func growthInFiles(b *testing.B) []figures.Row {
	sizes, projects := []int{10, 30_000, 300_000}, map[int]*project{}
	for _, size := range sizes {
		p := newProject(b)
		for i := range size {
			dir := fmt.Sprintf("d%d/d%d", i/10_000, i/100)
			if i%100 == 0 {
				p.Mkdir(dir)
			}
			rig.Must(b, os.WriteFile(p.Path(fmt.Sprintf("%s/f%d", dir, i)), nil, 0o644))
		}
		p.Native("git add -A && git -c gc.auto=0 commit -qm files && sync -f .").OK()
		projects[size] = p
	}
	g := grow(60, sizes, func(s sized) float64 { return launches(s.contender, projects[s.size]) })
	const name = "Launch among 300,000 files"
	return []figures.Row{g.row(name, "30,000", 300_000, 30_000, figures.Target{}), g.row(name, "10", 300_000, 10, figures.Target{Ratio: 1.2})}
}

// Each sandbox has a project of its own, as each of several agents would.
func growthInSandboxes(b *testing.B) []figures.Row {
	projects := make([]*project, 50)
	for i := range projects {
		projects[i] = newProject(b)
	}
	g := grow(9, []int{5, 50}, func(s sized) float64 { return launches(s.contender, projects[:s.size]...) })
	return []figures.Row{g.row("50 launches at once", "5", 50, 5, figures.Target{})}
}
