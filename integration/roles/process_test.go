//go:build integration

package roles

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/integration/internal/model"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func reviewerRuns(w *rig.World, command string) string {
	payload, err := json.Marshal(model.Args{
		"tool_name": "Bash", "tool_input": model.Args{"command": command}, "cwd": w.Project, "agent_id": "1", "agent_type": "reviewer",
	})
	if err != nil {
		w.TB.Fatal(err)
	}
	return string(payload)
}

func feed(w *rig.World, cmd *exec.Cmd, payload string) rig.Result {
	w.TB.Helper()
	cmd.Stdin = strings.NewReader(payload)
	return w.Run(cmd)
}

func TestHookOutsideASandbox(t *testing.T) {
	w := rig.New(t)
	w.Write("my policy.toml", "version = 1\n"+roles)
	w.Symlink("../src", "reviews/link")
	hook := func(command string) rig.Result {
		return feed(w, w.Command("hook", "--policy", "my policy.toml"), reviewerRuns(w, command))
	}
	hook("echo x > reviews/é").OK()
	hook("echo x > reviews/link/é").Exits(2).Says(`role "reviewer"`, "src/é", "my policy.toml:", "instead:")
}

func TestWhyAgreesWithTheHook(t *testing.T) {
	w := rig.New(t)
	w.Policy("posture = 'deny'\ncommands.allow = ['go test']")
	for command, status := range map[string]int{"ls | wc": 0, "env go test": 0, "go build": 1, "ls > listing": 1} {
		w.Paddock("why", "run", command).Exits(status)
		feed(w, w.Command("hook"), reviewerRuns(w, command)).Exits(2 * status)
	}
}

func TestEveryFailureRefuses(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	good := reviewerRuns(w, "ls")
	feed(w, w.Command("hook"), good).OK()
	w.Write("broken.toml", "version = 99")
	for _, args := range [][]string{
		{"--no-such-flag"}, {"--policy"}, {"stray"}, {"--posture", "maybe"}, {"--role", "nobody"},
		{"--policy", "missing.toml"}, {"--policy", "broken.toml"}, {"--sandbox", w.Outside},
	} {
		feed(w, w.Command(append([]string{"hook"}, args...)...), good).Exits(2).Says("paddock: refused")
	}
	for _, payload := range []string{"", good[:40], good + strings.Repeat(" ", 17<<20), reviewerRuns(w, strings.Repeat("$(", 400_000))} {
		feed(w, w.Command("hook"), payload).Exits(2)
	}
}

func TestHookGivesUpBeforeTheAgentDoes(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	silent, keptOpen, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	defer keptOpen.Close()
	cmd := w.Command("hook")
	cmd.Stdin = silent
	w.Run(cmd).Exits(2).Says("no answer")
}

func TestEveryDecisionIsLogged(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Policy(roles)
		w.Write("read.json", reviewerRuns(w, "ls"))
		w.Write("write.json", reviewerRuns(w, "touch a"))
		w.Write("bad.json", "{")
		w.Sh(`for f in read write bad; do paddock hook < $f.json; printf '%s ' $?; done`).OK().Prints("0 2 2").
			Says("denied 2 things", "hook  touch a", `role "reviewer"`, "write.allow")
		log := hookLog(w)
		wantLogged(t, log, "reviewer", "ls", "allow")
		wantLogged(t, log, "reviewer", "touch a", "deny")
		if len(log) != 3 || log[2].Rule != "bad payload" {
			t.Errorf("logged %+v", log)
		}
		// The same plan, with no launcher to log to.
		w.Sh(`d=$(mktemp -d); cp "$PADDOCK_SANDBOX/plan.json" "$d"; paddock hook --sandbox "$d" < read.json`).Exits(2).Says("logging the decision")
	})
}

func init() {
	// time-hook N PAYLOAD prints the nanoseconds that N hooks and N of /bin/true take, interleaved.
	rig.Workload("time-hook", func(args []string) error {
		rounds, err := strconv.Atoi(args[0])
		if err != nil {
			return err
		}
		var spent [2]time.Duration
		for range rounds {
			for i, cmd := range []*exec.Cmd{exec.Command("paddock", "hook"), exec.Command("true")} {
				cmd.Stdin = strings.NewReader(args[1])
				start := time.Now()
				if err := cmd.Run(); err != nil {
					return err
				}
				spent[i] += time.Since(start)
			}
		}
		_, err = fmt.Println(spent[0].Nanoseconds(), spent[1].Nanoseconds())
		return err
	})
}

// BenchmarkHook times one logged decision for a subagent, as a whole process inside a sandbox.
func BenchmarkHook(b *testing.B) {
	w := rig.New(b)
	w.Mkdir("reviews")
	w.Git()
	w.Policy("commands.deny = ['git push']\n" + roles)
	payload := reviewerRuns(w, "cd reviews && git -C .. diff | grep -v '^index' | tee notes.md 2>/dev/null")
	var hook, nothing float64
	if _, err := fmt.Sscan(w.Paddock("run", "--", "workload", "time-hook", strconv.Itoa(b.N), payload).OK().Stdout, &hook, &nothing); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(hook/float64(b.N), "ns/op")
	b.ReportMetric(hook/nothing, "x-true")
}
