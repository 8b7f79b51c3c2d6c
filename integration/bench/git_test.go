//go:build integration

package bench_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/bench/internal/figures"
)

func switchBranch(b *testing.B) []figures.Row {
	p := newProject(b)
	commit := func(version string) {
		for i := range 1000 {
			path := fmt.Sprintf("src/d%d/f%d.txt", i/50, i)
			if i < 20 {
				path = fmt.Sprintf(".github/workflows/job%d.yml", i)
			}
			p.Write(path, strings.Repeat(fmt.Sprintln(version, i), 200))
		}
		p.Native("git add -A && git commit -qm " + version).OK()
	}
	commit("old")
	p.Native("git switch -qc next").OK()
	commit("new")
	return work{
		name: "Switch branch: 1,000 files, 20 protected", target: 2.5, rounds: 9,
		before: "git switch -q main", script: "git switch -q next", check: "grep -q new .github/workflows/job19.yml; git diff --quiet HEAD",
	}.in(p)
}

func growthInCommits(b *testing.B) []figures.Row {
	sizes, projects := []int{10, 100_000}, map[int]*project{}
	for _, size := range sizes {
		var stream strings.Builder
		for i := range size {
			fmt.Fprintf(&stream, "commit refs/heads/long\ncommitter A <a@example.com> %d +0000\ndata 0\nM 644 inline package.json\ndata <<END\n{\"version\": \"%d\"}\nEND\n", 1e9+i, i)
		}
		p := newProject(b)
		p.Write(p.Outside+"/stream", stream.String())
		p.Native("git fast-import --quiet < " + p.Outside + "/stream && git switch -q long && sync -f .").OK()
		projects[size] = p
	}
	g := grow(60, sizes, func(s sized) float64 { return launches(s.contender, projects[s.size]) })
	return []figures.Row{g.row("Launch after 100,000 commits", "10", 100_000, 10, figures.Target{Ratio: 1.2})}
}
