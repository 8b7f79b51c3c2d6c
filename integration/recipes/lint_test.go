//go:build integration

package recipes_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// examples returns the YAML blocks of the manual's page.
func examples(t *testing.T) (github, gitlab string) {
	page, err := os.ReadFile("../../docs/ci.md")
	rig.Must(t, err)
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	if len(blocks) != 2 {
		t.Fatalf("docs/ci.md has %d examples", len(blocks))
	}
	return blocks[0][1], blocks[1][1]
}

func marshal[T any](t *testing.T, value T) string {
	out, err := yaml.Marshal(value)
	rig.Must(t, err)
	return string(out)
}

func TestTheActionPassesActionlint(t *testing.T) {
	w := rig.New(t)
	actionlint := rig.Need(t, filepath.Join(rig.Tools(), "bin", "actionlint"))
	rig.Need(t, "shellcheck")
	rig.Must(t, os.CopyFS(w.Path("recipes"), os.DirFS(recipes)))

	// Used by path, the action has its metadata checked, and the example its inputs.
	example, _ := examples(t)
	local := regexp.MustCompile(`uses: \S+/packaging/ci/github\S*`).ReplaceAllString(example, "uses: ./recipes/github")
	holds(t, local, "./recipes/github")
	w.Write(".github/workflows/example.yml", local)

	// actionlint reads steps only in a workflow.
	recipe := parse[struct {
		Inputs map[string]yaml.Node
		Runs   struct{ Steps yaml.Node }
	}](t, "github/action.yml")
	workflow := "on:\n  workflow_call:\n    inputs:\n"
	for name := range recipe.Inputs {
		workflow += "      " + name + ": {type: string}\n"
	}
	workflow += "jobs:\n  action:\n    runs-on: ubuntu-24.04\n    steps:\n"
	for line := range strings.Lines(marshal(t, &recipe.Runs.Steps)) {
		workflow += "      " + line
	}
	w.Write(".github/workflows/steps.yml", workflow)
	w.Native("git init -q && " + actionlint).OK()

	w.Write(".github/workflows/steps.yml", strings.Replace(workflow, "inputs.prompt", "inputs.promt", 1))
	w.Native(actionlint).Exits(1).Prints("promt")

	for _, step := range parse[action](t, "github/action.yml").Runs.Steps {
		holds(t, step.Run, "!${{")
	}
}

func TestTheScriptsPassShellcheck(t *testing.T) {
	w := rig.New(t)
	rig.Need(t, "shellcheck")
	recipe := parse[map[string]gitlabJob](t, "gitlab.yml")[".paddock"]
	if recipe.Artifacts.When != "always" || recipe.Variables["GIT_DEPTH"] != "0" {
		t.Errorf("a failed job must publish, and the gate needs history: %+v", recipe)
	}
	w.Write("job.sh", "#!/bin/sh\n"+strings.Join(recipe.Script, "\n"))
	w.Native("shellcheck job.sh " + installed(w) + "/run-agent").OK()

	_, example := examples(t)
	rig.Must(t, yaml.Unmarshal([]byte(example), new(map[string]yaml.Node)))
}
