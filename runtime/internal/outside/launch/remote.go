package launch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/questions"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/remote"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/versions"
)

// The files of the per-run folder that lead git to its helper.
const (
	gitConfigFile  = "git.config"
	gitRemotesFile = "git-remotes.config"
)

func init() { route(insiders, "POST "+remote.Route, (*Run).serveGit) }

// gitRemotes serves git.fetch and git.push. service is nil without them.
type gitRemotes struct {
	service *remote.Service
	// life ends with the sandbox. Each session holds serving for reading.
	life    context.Context
	serving sync.RWMutex
}

// openRemotes leads git inside to the launcher, by way of the command's environment.
// A container's steward, which has no client, serves none: there is no person whose login it could use.
func (r *Run) openRemotes(ctx context.Context, theirs *versions.Store) (err error) {
	d := r.draft
	if !d.Plan.Git.Fetch || r.client == nil || len(theirs.Repositories()) == 0 || theirs.Repositories()[0].Root == "" {
		return nil
	}
	own := theirs.Repositories()[0]
	// In this order, a run that is judged meanwhile shows in one or the other.
	if own.MadeByUnjudgedRun() || d.Site.Planted().Has(d.Site.Project.Root) {
		r.warnings = append(r.warnings, fmt.Sprintf("git.fetch and git.push are off: a sandbox made this repository, and so chose its remotes.\n"+
			"  Look at `git remote -v`, then accept it once with --project %s", printable.Text(d.Site.Project.Root)))
		return nil
	}
	r.remotes.service, err = remote.Open(ctx, remote.Config{
		Plan: r.Plan, Checkout: own.Checkout, Env: d.Site.Env, Dir: filepath.Join(d.Site.Project.Dir, "mirrors"),
		Fetched: own.Vouch, Ask: r.askForPush,
	})
	if err != nil {
		return fmt.Errorf("git.fetch: %w", err)
	}
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	r.remotes.life = life
	end := sync.OnceFunc(func() {
		cancel()
		r.remotes.serving.Lock()
	})
	r.onEnd(func(*Outcome) { end() })
	r.onRelease(func() error { end(); return nil })

	folder := d.Layout.Run
	first, second := r.remotes.service.InsideConfig(filepath.Join(folder.Inside, gitRemotesFile))
	// Not GIT_CONFIG_KEY_0, since Codex keeps variables with such names from its commands.
	include := "'include.path=" + strings.ReplaceAll(filepath.Join(folder.Inside, gitConfigFile), "'", `'\''`) + "'"
	r.env = r.env.Set("GIT_CONFIG_PARAMETERS", strings.TrimSpace(r.env.Get("GIT_CONFIG_PARAMETERS")+" "+include))
	return errors.Join(
		os.WriteFile(filepath.Join(folder.Host, gitConfigFile), []byte(first), 0o400),
		os.WriteFile(filepath.Join(folder.Host, gitRemotesFile), []byte(second), 0o400),
		os.Symlink(d.Binary, filepath.Join(folder.Host, "bin", remote.HelperName)),
	)
}

func (r *Run) serveGit(w http.ResponseWriter, request *http.Request) {
	if r.remotes.service == nil || !r.remotes.serving.TryRLock() {
		control.Fail(w, http.StatusForbidden, errors.New("the policy has neither git.fetch nor git.push"))
		return
	}
	defer r.remotes.serving.RUnlock()
	if conn, err := control.TakeOver(w); err == nil {
		r.remotes.service.Serve(r.remotes.life, conn, request.URL.Query().Get("remote"), request.URL.Query().Get("service"))
	}
}

// askForPush makes a question of one ref of a push. A yes is for exactly those commits.
func (r *Run) askForPush(ctx context.Context, refusal remote.Refusal, allow func()) (remedy string) {
	q := questions.Question{Operation: string(policy.OpPush), Target: refusal.Target, Program: "git", Reason: refusal.Reason, Diff: refusal.Details}
	if permit, err := (policy.Permit{Operation: policy.OpPush, Target: refusal.Branch}).Clean(); err == nil {
		q.Keeps = permit
	}
	entry := r.post(questions.Ask{Question: q, Allow: func(context.Context) (string, error) {
		allow()
		return "if git has stopped waiting, the same push must be made again", nil
	}})
	if entry.Wait(ctx) {
		return "the person has allowed it, so push again"
	}
	remedy = "the person has said no, or has too many questions waiting"
	for _, ask := range r.asking.board.Waiting() {
		if ask.Question.Target == q.Target && ask.Question.Diff == q.Diff {
			remedy = fmt.Sprintf("the person can let it through with `%s` while this run lasts; then push again", ask.Question.Command())
		}
	}
	r.log.Denied(q.Operation, q.Target, policy.Decision{Action: policy.Deny, Rule: q.Reason})
	return remedy
}
