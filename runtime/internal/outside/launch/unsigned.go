package launch

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/history"
)

// unsigned says how to sign the run's commits, if the person's git would have. Their keys are not visible inside.
func (r *Run) unsigned(outcome *Outcome) string {
	made := slices.DeleteFunc(slices.Clone(outcome.Changes.Refs), func(ref history.Ref) bool {
		// A repository in a folder of the project may be the sandbox's, and git is never run there.
		return len(ref.Commits) == 0 || ref.Repository != ".git" && !filepath.IsAbs(ref.Repository)
	})
	if len(made) == 0 || r.askGit("config", "--type=bool", "commit.gpgsign") != "true" {
		return ""
	}
	var text strings.Builder
	for _, ref := range made {
		base := fmt.Sprintf("%s~%d", ref.After, ref.Made)
		if ref.Made == len(ref.Commits) {
			base = ref.Commits[ref.Made-1].ID + "^"
		}
		if base = r.askGit("rev-parse", "--verify", "--quiet", "--short", base); base == "" {
			base = "--root"
		}
		command := "git rebase --force-rebase --rebase-merges --gpg-sign " + base
		if branch, ok := strings.CutPrefix(ref.Name, "refs/heads/"); ok && !strings.HasPrefix(branch, "-") {
			command += " " + printable.Text(printable.ShellWord(branch))
		}
		fmt.Fprintf(&text, "paddock: %s unsigned, as your keys stay outside; to sign: %s\n", history.Count(ref.Made, "commit"), command)
	}
	return text.String()
}

// askGit runs the person's git in the project, with their settings. It gives "" for any failure.
func (r *Run) askGit(args ...string) string {
	s := r.draft.Site
	program, err := gitread.Find(s.Env, func(path string) bool { return gitread.Writable(r.Plan(), path) })
	if err != nil || r.draft.Repo == nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	// No protocol is allowed, so a partial clone fetches nothing.
	cmd.Dir, cmd.Env = s.Project.Root, s.Env.With("GIT_ALLOW_PROTOCOL=none")
	out, _ := cmd.Output()
	return strings.TrimSpace(string(out))
}
