package launch

import (
	"cmp"
	"context"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/denial"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/egress"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/live"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/network"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/questions"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// This file says which refusals become questions, and what each asks for.

func init() { route(insiders, "POST "+live.RouteWant, (*Run).serveWant) }

// askForHost reports whether the person lifted a refusal of the proxy's while it waited.
func (r *Run) askForHost(ctx context.Context, refusal egress.Refusal) (lifted bool) {
	target, ok := refusal.Decision.WantedHost()
	if !ok || r.asking.board == nil || denial.Harmless(r.Plan(), string(policy.Net), refusal.Target) {
		return false
	}
	// The remedy leaves out the web's ports. The question is about this one port.
	if strings.HasPrefix(refusal.Target, target+":") {
		target = refusal.Target
	}
	// Clouds keep their credentials at a link-local address. That takes more than one key press.
	if address, err := netip.ParseAddrPort(target); err == nil && address.Addr().IsLinkLocalUnicast() {
		return false
	}
	reason := refusal.Decision.Rule
	if target != refusal.Target && !refusal.Decision.Liftable() {
		reason = refusal.Target + " " + reason
	}
	return r.postPermit(policy.Permit{Operation: policy.OpNet, Target: target}, refusal.Program(), reason, 1).Wait(ctx)
}

// askForPaths asks for the writes that the broker refused. Those calls have failed already.
func (r *Run) askForPaths(events *wire.Events) {
	for _, refusal := range events.Denials {
		if refusal.Decision.Liftable() && !denial.Harmless(r.Plan(), refusal.Op, refusal.Target) {
			r.askForPath(policy.Class(refusal.Op), refusal.Target, refusal.Program, refusal.Count)
		}
	}
}

func (r *Run) askForPath(class policy.Class, path, program string, count int) *questions.Entry {
	plan := r.Plan()
	if !filepath.IsAbs(path) {
		return nil
	}
	permit, ok := plan.Narrowest(class, abspath.Real(path), os.Lstat)
	// Keys, tokens and start-up files live under these names. The person can still name one in `paddock allow`.
	if !ok || strings.HasPrefix(permit.Target, plan.Home+"/.") && !abspath.Within(plan.Project, permit.Target) {
		return nil
	}
	if class == policy.Read && !abspath.Within(plan.Project, permit.Target) {
		permit = readingPlace(plan, permit)
	}
	return r.postPermit(r.amongWaiting(permit), program, "no rule", count)
}

// amongWaiting folds a path into the questions that wait: into one for a folder above it, or with
// those in the same part of the project into one for the folder that holds them.
func (r *Run) amongWaiting(permit policy.Permit) policy.Permit {
	const mostNeighbours = 2
	if r.asking.board == nil {
		return permit
	}
	project, folder, neighbours := r.Plan().Project, permit, 0
	for _, ask := range r.asking.board.Waiting() {
		switch held := ask.Question.Keeps; {
		case held.Operation != permit.Operation:
		case abspath.Within(held.Target, permit.Target):
			return held
		case abspath.PartOf(project, held.Target) == abspath.PartOf(project, permit.Target):
			folder.Target, neighbours = abspath.Common(folder.Target, held.Target), neighbours+1
		}
	}
	if neighbours >= mostNeighbours && abspath.Within(project, folder.Target) {
		return folder
	}
	return permit
}

// readingPlace is the repository or else the folder of a file, since nobody reads just one of them.
func readingPlace(plan *policy.Plan, file policy.Permit) policy.Permit {
	folder := file.Target
	if info, err := os.Lstat(folder); err != nil || !info.IsDir() {
		folder = filepath.Dir(folder)
	}
	top, _ := gitrepo.TopLevel(folder)
	for _, place := range []string{cmp.Or(top, folder), folder} {
		if wider := (policy.Permit{Operation: policy.OpRead, Target: place}); !plan.TooWide(wider) {
			return wider
		}
	}
	return file
}

// serveWant hears from the agent's hook of the paths that a tool call is about to use. Nothing else can tell
// of a read there, because the kernel shows a hidden path as absent. The answer says only whether the person
// allowed something, so that it tells the sandbox nothing about the host's files.
func (r *Run) serveWant(w http.ResponseWriter, request *http.Request) {
	var want live.Want
	if !control.Read(w, request, &want) {
		return
	}
	var asked []*questions.Entry
	for _, permit := range want.Permits[:min(len(want.Permits), live.MaxWanted)] {
		if permit, err := permit.Clean(); err == nil && permit.IsPath() {
			asked = append(asked, r.askForPath(policy.Class(permit.Operation), permit.Target, want.Program, 1))
		}
	}
	// All of them together must not outlast the agent's patience with its hook.
	ctx, cancel := context.WithTimeout(request.Context(), questions.Patience)
	defer cancel()
	lifted := false
	for _, entry := range asked {
		lifted = entry.Wait(ctx) || lifted
	}
	control.Answer(w, lifted)
}

// askForServers asks whether to publish each port on which a program inside listens. Nothing is trapped for
// that, and it is looked at only when the person is.
func (r *Run) askForServers() {
	if !r.init.Namespaces.Has(wire.NetworkNamespace) {
		return
	}
	select {
	case <-r.client.Ended():
		return
	default:
	}
	servers := network.Servers(r.init.Process.PID())
	r.asking.servers.Store(&servers)
	waiting := r.asking.board.Waiting()
	for port, program := range servers {
		permit := policy.Permit{Operation: policy.OpPort, Target: strconv.Itoa(port)}
		moot := func() bool {
			_, listens := (*r.asking.servers.Load())[port]
			return !listens || r.Plan().CheckPermit(permit).Permits()
		}
		if !moot() && !slices.ContainsFunc(waiting, func(ask questions.Ask) bool { return ask.Question.Keeps.Words() == permit.Words() }) {
			r.post(questions.Ask{Moot: moot, Question: questions.Question{
				Operation: string(permit.Operation), Target: permit.Target, Program: program, Reason: "listens where the host cannot reach it", Keeps: permit,
			}})
		}
	}
}
