//go:build integration

package recipes_test

import (
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

const (
	manifest = `{"scripts": {"test": "true"}, "dependencies": {"left-pad": "^1.0.0"}}`
	bump     = `sed -i s/1.0.0/1.3.0/ package.json`
)

func TestADependencyBotsChangeCanBeAccepted(t *testing.T) {
	for name, c := range map[string]struct {
		change, accept, agent string
		// failedBy is the file that names the violation, or "" if the job passes.
		failedBy, path string
	}{
		"a new version":             {change: bump, accept: "dependencies"},
		"not accepted":              {change: bump, failedBy: "gate.json", path: "package.json"},
		"a script too":              {change: bump + `; sed -i s/'"test"'/'"postinstall"'/ package.json`, accept: "dependencies", failedBy: "gate.json", path: "package.json"},
		"another file too":          {change: bump + "; echo x >lefthook.yml", accept: "dependencies", failedBy: "gate.json", path: "lefthook.yml"},
		"a workflow too":            {change: bump + "; echo v5 >.github/workflows/ci.yml", accept: "dependencies\r\n.github/workflows\r\n"},
		"the agent gains no write":  {change: bump, accept: "dependencies\n.github/workflows", agent: "sed -i s/1.3.0/6.6.6/ package.json; echo 6.6.6 >.github/workflows/ci.yml"},
		"the agent gains no commit": {change: bump, accept: "dependencies\n.github/workflows", failedBy: "report.json", path: ".github/workflows/ci.yml", agent: "git update-index --cacheinfo 100644,$(echo x | git hash-object -w --stdin),.github/workflows/ci.yml; git commit -qm x"},
	} {
		t.Run(name, func(t *testing.T) {
			eachRunner(t, func(t *testing.T, w *rig.World, run runner) {
				w.Write("package.json", manifest)
				w.Write(".github/workflows/ci.yml", "v4\n")
				pullRequest(w, c.change)
				standIn(w, c.agent+"\ntouch reviewed")

				job := run(w, inputs{"prompt": "review", "accept": c.accept})

				if c.failedBy == "" {
					job.OK()
				} else {
					job.Exits(123)
					holds(t, w.Read(job.results+"/"+c.failedBy), `"`+c.path+`"`)
				}
				w.Native("ls reviewed && cat package.json .github/workflows/ci.yml").OK().Prints("1.3.0").Hides("6.6.6")
			})
		})
	}
}

func TestTheAccountOfChangesIsPublished(t *testing.T) {
	eachRunner(t, func(t *testing.T, w *rig.World, run runner) {
		w.Write("old.txt", "a secret\n")
		pullRequest(w, "echo new >theirs.txt")
		standIn(w, "rm old.txt; echo x >'<b>new.txt'; git add -A; git commit -qm 'tidy up'")

		job := run(w, inputs{"prompt": "go"})

		listed := []string{"old.txt", "new.txt", "tidy up", "!theirs.txt", "!a secret"}
		holds(t, job.OK().Stdout, listed...)
		holds(t, w.Read(job.results+"/changes.txt"), listed...)
		if job.summary != "" {
			holds(t, job.summary, append(listed, "### What the agent changed", "!<b>")...)
		}

		refused := run(w, inputs{"prompt": "go", "role": "nobody"})
		refused.Exits(125)
		holds(t, w.Read(refused.results+"/changes.txt"), "!old.txt")
	})
}
