//go:build integration

package bench_test

import (
	"archive/tar"
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/bench/internal/figures"
	"github.com/paddock-sandbox/paddock/integration/internal/npm"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func withArchive(b *testing.B) *project {
	var archive bytes.Buffer
	out := tar.NewWriter(&archive)
	for i := range 10_000 {
		content := bytes.Repeat(fmt.Appendf(nil, "line %5d\n", i), 200)
		rig.Must(b, out.WriteHeader(&tar.Header{Name: fmt.Sprintf("d%d/f%d.txt", i/100, i), Mode: 0o644, Size: int64(len(content))}))
		_, err := out.Write(content)
		rig.Must(b, err)
	}
	rig.Must(b, out.Close())
	p := newProject(b)
	p.Write("files.tar", archive.String())
	return p
}

func withTree(b *testing.B) *project {
	p := withArchive(b)
	p.Native("mkdir tree && tar -xf files.tar -C tree").OK()
	return p
}

// work is a script that is timed from inside, so without the launch.
type work struct {
	name   string
	target float64
	rounds int
	// before and check run outside, untimed. In all three $OUT is a new folder.
	before, script, check string
}

func (w work) in(p *project) []figures.Row {
	serial := 0
	medians := interleave(w.rounds, everyone, func(contender string, _ int) (float64, bool) {
		serial++
		out := fmt.Sprintf("set -e; OUT=$PWD/out%d\n", serial)
		p.Native(out + "mkdir $OUT\n" + w.before + "\nsync -f .").OK()
		result := p.Run(p.under(contender, "sh", "-c", out+"began=$(date +%s%N)\n"+w.script+"\necho $(($(date +%s%N) - began))")).OK()
		nanoseconds, err := strconv.ParseFloat(strings.TrimSpace(result.Stdout), 64)
		if err != nil {
			p.TB.Fatal(result)
		}
		p.Native(out + w.check).OK()
		return nanoseconds / 1e6, true
	})
	return []figures.Row{against(native, w.name, "ms", figures.Target{Ratio: w.target}, medians)}
}

func untar(b *testing.B) []figures.Row {
	return work{
		name: "Untar 10,000 files", target: 2.5, rounds: 5,
		script: "tar -xf files.tar -C $OUT", check: "test -s $OUT/d99/f9999.txt",
	}.in(withArchive(b))
}

func gitAdd(b *testing.B) []figures.Row {
	return work{
		name: "git add 10,000 files", target: 1.6, rounds: 3,
		before: "git init -q --bare $OUT", script: "git --git-dir $OUT --work-tree tree add -A",
		check: "test $(git --git-dir $OUT ls-files | wc -l) = 10000",
	}.in(withTree(b))
}

func cleanInstall(b *testing.B) []figures.Row {
	p, files, names := newProject(b), map[string]string{}, ""
	for i := range 48 {
		files[fmt.Sprintf("lib/d%d/f%d.js", i/12, i)] = strings.Repeat(fmt.Sprintf("exports.f%d = 1\n", i), 130)
	}
	for i := range 200 {
		names += fmt.Sprint(" p", i)
	}
	npm.Serve(p.World, files)
	p.Write("package.json", "{}\n")
	p.Native("npm install --cache .cache" + names).OK()
	return work{
		name: "npm ci of 10,000 files", target: 1.5, rounds: 3,
		before: "cp package.json package-lock.json $OUT", script: "npm ci --offline --no-audit --cache .cache --prefix $OUT >/dev/null",
		check: "test -s $OUT/node_modules/p199/lib/d3/f47.js",
	}.in(p)
}

// withReadDeny has paddock judge every read. The other sandboxes have no such rule.
func withReadDeny(p *project) *project {
	p.Write(".env", "SECRET=1\n")
	p.Policy(`read.deny = ["**/.env"]`)
	return p
}

func coldBuild(b *testing.B) []figures.Row { return build(newProject(b), "Cold go build", 1.1) }

func deniedBuild(b *testing.B) []figures.Row {
	return build(withReadDeny(newProject(b)), "Cold go build with a read deny", 1.2)
}

func build(p *project, name string, target float64) []figures.Row {
	p.Write("go.mod", "module example\n\ngo 1.21\n")
	p.Write("main.go", "package main\n\nimport \"fmt\"\n\nfunc main() { fmt.Println() }\n")
	return work{
		name: name, target: target, rounds: 9,
		script: "GOCACHE=$OUT/cache GOTMPDIR=$OUT go build -buildvcs=false -o $OUT/program .", check: "$OUT/program",
	}.in(p)
}

func search(b *testing.B) []figures.Row {
	return grep(withTree(b), "Search 10,000 files five times", 1.05)
}

func deniedSearch(b *testing.B) []figures.Row {
	return grep(withReadDeny(withTree(b)), "Search with a read deny", 3)
}

func grep(p *project, name string, target float64) []figures.Row {
	return work{
		name: name, target: target, rounds: 7,
		script: "for i in 1 2 3 4 5; do grep -rl 'line  9999' tree; done >$OUT/found", check: "test $(wc -l <$OUT/found) = 5",
	}.in(p)
}
