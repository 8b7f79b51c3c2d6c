//go:build integration

package roles

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/hook"
)

// randomScript mixes changes of folder, variables and control flow with writes of files named "made".
func randomScript(r *rand.Rand, depth int) string {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	if depth == 0 {
		return pick("cd reviews", "cd reviews", "cd ../src", "cd missing", "cd -", "cd deep", "cd -P out", "pushd reviews", "popd", "true", "false",
			"d=reviews", "d=src", "d=.", "unset d", "exit", "break", "continue", "return", "f", "cd $d", ": ${d:=src}",
			"touch made", "touch made", "echo > reviews/made", `touch "./$d/made"`, "touch ../made", "env -C reviews touch made", "d=reviews eval 'touch ./$d/made'")
	}
	inner := func() string { return randomScript(r, r.IntN(depth)) }
	form := pick("@; @", "@; @; @", "@; @; @", "@ && @", "@ || @", "( @ ); @", "{ @; } | { @; }; @", "! { @; } && @", "x=$( @ ); @",
		"if @; then @; else @; fi; @", "for d in reviews src; do @; done; @", "for i in 1 2; do @; @; done; @",
		"for ((i = 0; i < 2; i++)); do @; done; @", "case $d in src) @ ;; *) @ ;; esac; @", "FUNCNEST=3; f() { @; }; @", "eval #; @", "bash -c #; @", "trap # EXIT; @")
	var script strings.Builder
	for _, char := range form {
		switch char {
		case '@':
			script.WriteString(inner())
		case '#':
			script.WriteString(rig.Quote(inner()))
		default:
			script.WriteRune(char)
		}
	}
	return script.String()
}

// Whatever the hook lets a reviewer run, the real bash writes nothing outside reviews.
func TestHookAgreesWithBash(t *testing.T) {
	w := rig.New(t)
	w.Mkdir("src")
	w.Mkdir("reviews/deep")
	w.Symlink("../src", "reviews/out")
	w.Policy(roles)
	var plan policy.Plan
	if err := json.Unmarshal([]byte(w.Sh(`cat "$PADDOCK_SANDBOX/plan.json"`).OK().Stdout), &plan); err != nil {
		t.Fatal(err)
	}
	config := hook.Config{Plan: &plan, Files: os.DirFS("/"), Fenced: true}
	r := rand.New(rand.NewPCG(1, 2))
	wrote := 0
	for ran := 0; ran < 400; {
		script := randomScript(r, 3)
		if !strings.Contains(script, "made") || hook.Decide(strings.NewReader(reviewerRuns(w, script)), config).Action != policy.Allow {
			continue
		}
		ran++
		w.Run(w.Program("bash", "-c", script))
		for _, path := range []string{"made", "src/made", "~/made", "reviews/made", "reviews/deep/made"} {
			if os.Remove(w.Path(path)) != nil {
				continue
			}
			if wrote++; !strings.HasPrefix(path, "reviews/") {
				t.Errorf("allowed, and wrote %s: %s", path, script)
			}
		}
	}
	if wrote < 40 {
		t.Errorf("only %d of the scripts wrote anything", wrote)
	}
}
