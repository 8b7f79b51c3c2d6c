//go:build integration

// Package recipes_test runs the scripts of the CI recipes as their runners would.
package recipes_test

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

const recipes = "../../packaging/ci"

func TestMain(m *testing.M) { rig.Main(m) }

type action struct {
	Inputs map[string]struct{ Default string }
	Runs   struct {
		Steps []struct {
			Run, Shell string
			Env        map[string]string
		}
	}
}

type gitlabJob struct {
	Variables map[string]string
	Script    []string
	Artifacts struct {
		When  string
		Paths []string
	}
}

func parse[T any](tb testing.TB, name string) (document T) {
	content, err := os.ReadFile(filepath.Join(recipes, name))
	rig.Must(tb, err)
	rig.Must(tb, yaml.Unmarshal(content, &document))
	return document
}

// inputs are named as the action names them.
type inputs map[string]string

// job is a finished job.
type job struct {
	rig.Result
	results, summary string
}

type runner func(*rig.World, inputs) job

func eachRunner(t *testing.T, test func(*testing.T, *rig.World, runner)) {
	for name, run := range map[string]runner{"github": onGitHub, "gitlab": onGitLab} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, rig.New(t), run)
		})
	}
}

// installed lays paddock and the recipes out as the packages do, and returns the recipes' folder.
func installed(w *rig.World) string {
	prefix := filepath.Join(w.Dir, "prefix")
	dir := filepath.Join(prefix, "share", "paddock", "ci")
	if !w.Exists(prefix) {
		rig.Must(w.TB, os.CopyFS(dir, os.DirFS(recipes)))
		w.Mkdir(prefix + "/bin")
		rig.Must(w.TB, os.Link(rig.Binary(), prefix+"/bin/paddock"))
		w.Setenv("PATH", prefix+"/bin:"+w.Getenv("PATH"))
	}
	return dir
}

func onGitHub(w *rig.World, given inputs) job {
	w.TB.Helper()
	rig.Need(w.TB, "jq")
	recipe := parse[action](w.TB, "github/action.yml")
	step, dir, temp := recipe.Runs.Steps[0], installed(w), filepath.Join(w.Dir, "runner temp")
	for name, content := range map[string]string{"step.sh": step.Run, "output": "", "summary": ""} {
		w.Write(filepath.Join(temp, name), content)
	}
	cmd := w.Program(step.Shell, "--noprofile", "--norc", "-eo", "pipefail", temp+"/step.sh")
	cmd.Env = append(cmd.Environ(), "RUNNER_TEMP="+temp, "GITHUB_ACTION_PATH="+dir+"/github",
		"GITHUB_OUTPUT="+temp+"/output", "GITHUB_STEP_SUMMARY="+temp+"/summary")
	for variable, expression := range step.Env {
		name := strings.TrimSuffix(strings.TrimPrefix(expression, "${{ inputs."), " }}")
		input, ok := recipe.Inputs[name]
		if !ok {
			w.TB.Fatalf("%s is %s, which is no input", variable, expression)
		}
		if name == "base" {
			input.Default = "main"
		}
		cmd.Env = append(cmd.Env, variable+"="+cmp.Or(given[name], input.Default))
	}
	result := w.Run(cmd)
	outputs := regexp.MustCompile(`^results=(.+)\nexit-code=\d+\n$`).FindStringSubmatch(w.Read(temp + "/output"))
	if outputs == nil {
		w.TB.Fatalf("outputs %q: %v", w.Read(temp+"/output"), result)
	}
	return job{result, outputs[1], w.Read(temp + "/summary")}
}

func onGitLab(w *rig.World, given inputs) job {
	w.TB.Helper()
	recipe := parse[map[string]gitlabJob](w.TB, "gitlab.yml")[".paddock"]
	installed(w)
	cmd := w.Program("sh", "-ec", strings.Join(recipe.Script, "\n"))
	cmd.Env = append(cmd.Environ(), "CI_PROJECT_DIR="+w.Project, "CI_DEFAULT_BRANCH=other", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME=main")
	for name, value := range recipe.Variables {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	for name, value := range given {
		cmd.Env = append(cmd.Env, "PADDOCK_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))+"="+value)
	}
	return job{Result: w.Run(cmd), results: w.Path(recipe.Artifacts.Paths[0])}
}

// pullRequest commits the project as origin's main, then checks out a change that the script makes.
func pullRequest(w *rig.World, script string) {
	w.TB.Helper()
	w.Git()
	w.Native("set -e; git update-ref refs/remotes/origin/main HEAD; git checkout -q --detach; git branch -qD main\n" +
		script + "\ngit add -A; git commit -q --allow-empty -m change").OK()
}

func holds(tb testing.TB, text string, words ...string) {
	tb.Helper()
	for _, word := range words {
		if word, absent := strings.CutPrefix(word, "!"); strings.Contains(text, word) == absent {
			tb.Errorf("want %q present=%v in:\n%.4000s", word, !absent, text)
		}
	}
}
