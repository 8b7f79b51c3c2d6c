package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gate"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/live"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/team"
)

func init() {
	route(insiders, "POST "+live.RouteDelegate, (*Run).serveDelegate)
	route(insiders, "POST "+live.RouteCollect, (*Run).serveCollect)
	route(insiders|owner, "POST "+live.RouteCancel, (*Run).serveCancel)
	route(owner|observers, "GET "+live.RouteRoles, (*Run).serveRoles)
}

// part is what a run is given as one of a team.
type part struct {
	// chain lists the roles that wait for it, caller names the run that asked, and handOff is what it takes over.
	chain           []string
	caller, handOff string
}

// briefRole gathers what the role's agent is told. It fails for any command, so that a mistake shows at once.
func (r *Run) briefRole(context.Context) (err error) {
	if r.roleContext, err = team.Context(r.Plan(), r.draft.Skills, r.part.handOff); err != nil {
		return fmt.Errorf("refusing to start the role %q: %w", r.Plan().Role, err)
	}
	return nil
}

// openDesk lets the sandbox delegate. Its tasks end with it, and count in its verdict.
func (r *Run) openDesk(context.Context) error {
	plan := r.Plan()
	r.desk = &team.Desk{
		Queue: team.Queue(r.draft.Site.Project.Queue()), Run: r.Name(), Chain: append(slices.Clone(r.part.chain), plan.Role),
		Perform: func(ctx context.Context, task team.Ticket, text string) team.Result {
			return perform(ctx, r.taskConfig(task.Role), plan.Team[task.Role].Agent, task, text)
		},
	}
	r.onRelease(func() error { r.desk.Close(); return nil })
	// After the gate has added its own hooks, which it does then.
	r.whileInitBuilds(func() error {
		r.onEnd(func(outcome *Outcome) {
			outcome.Tasks = r.desk.Close()
			outcome.Gate.Violations = append(outcome.Gate.Violations, failedTasks(outcome.Tasks)...)
		})
		r.onLastLines(func(outcome *Outcome) string { return team.Account(outcome.Tasks) })
		return nil
	})
	return nil
}

// failedTasks are violations of the gate: whatever they left half done is in the caller's project.
func failedTasks(tasks []team.Result) (findings []gate.Finding) {
	for _, task := range tasks {
		if task.Status != team.Done && task.Status != team.Cancelled {
			findings = append(findings, gate.Finding{Path: ".", Where: task.ID,
				Reason: fmt.Sprintf("the task of %s ended with %q; `paddock undo --run %s` takes it back", task.Role, task.Status, task.ID)})
		}
	}
	return findings
}

// taskConfig hands down what the person said of the whole run, but nothing that widened it alone.
// The project's policy is the one that was trusted at launch, whatever branch is checked out now.
func (r *Run) taskConfig(role string) site.Config {
	s := r.draft.Site
	cfg := site.Config{
		Dir: s.Project.Root, Project: s.Project.Root, PolicyFile: s.Absolute(s.Config.PolicyFile), Policy: s.Config.Policy,
		Env: s.Env, Binary: r.draft.Binary, Role: role, Posture: r.Plan().PostureFor(role, s.Config.Posture), Strict: s.Config.Strict,
	}
	if s.Planted().Has(s.Project.Root) {
		cfg.Project = "" // naming it would accept, for the person, a repository that a sandbox made
	}
	if cfg.PolicyFile == "" && cfg.Policy == nil {
		cfg.Policy = r.draft.Loaded.ProjectPolicy
	}
	return cfg
}

// mayDelegate says why the sandbox cannot hand work to a role.
func (r *Run) mayDelegate(role string) error {
	plan := r.Plan()
	switch targets := plan.Team[plan.Role].Delegate; {
	case r.engine != nil:
		return errors.New("a container has one sandbox, so there is nobody to delegate to")
	case plan.Role == "":
		return errors.New("this run has no role, and only a role can delegate; ask the person to start it with --role")
	case len(targets) == 0:
		return fmt.Errorf("the role %q may not delegate: it has no `delegate` list in the policy", plan.Role)
	case !slices.Contains(targets, role):
		return fmt.Errorf("the role %q may not delegate to %.130q; its `delegate` list has %s", plan.Role, role, printable.Text(strings.Join(targets, ", ")))
	}
	return checkPlayer(&plan.Policy, role)
}

func checkPlayer(p *policy.Policy, role string) error {
	if p.Team[role].Agent == "" {
		return fmt.Errorf("nobody plays the role %q; set `agent` in its table of the policy", role)
	}
	return nil
}

// serveDelegate takes the text as its body. The caller chooses nothing else but whether to wait.
func (r *Run) serveDelegate(w http.ResponseWriter, request *http.Request) {
	query := request.URL.Query()
	role := query.Get("role")
	// One byte past the limit is enough to be told so.
	text, err := io.ReadAll(io.LimitReader(request.Body, team.MaxText+1))
	if err == nil {
		err = r.mayDelegate(role)
	}
	result := team.Result{Role: role, Status: team.Pending}
	switch {
	case err != nil:
	case query.Has("start"):
		result.ID, err = r.desk.Start(role, string(text))
	default:
		result, err = r.desk.Delegate(request.Context(), role, string(text))
	}
	answerTask(w, result, err)
}

func (r *Run) serveCollect(w http.ResponseWriter, request *http.Request) {
	var asked live.TaskRequest
	if control.Read(w, request, &asked) {
		result, err := r.desk.Collect(request.Context(), asked.ID)
		answerTask(w, result, err)
	}
}

func (r *Run) serveCancel(w http.ResponseWriter, request *http.Request) {
	var asked live.TaskRequest
	if control.Read(w, request, &asked) {
		result, err := r.desk.Cancel(asked.ID)
		answerTask(w, result, err)
	}
}

func answerTask(w http.ResponseWriter, result team.Result, err error) {
	if err != nil {
		control.Fail(w, http.StatusBadRequest, err)
		return
	}
	control.Answer(w, result)
}

func (r *Run) serveRoles(w http.ResponseWriter, _ *http.Request) {
	running, err := r.draft.Site.Dirs.Live()
	var roles []team.Status
	if err == nil {
		roles, err = team.Statuses(r.draft.Site.Project, r.Plan().Players(), running)
	}
	if err != nil {
		control.Fail(w, http.StatusInternalServerError, err)
		return
	}
	control.Answer(w, roles)
}
