package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/answers"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/denial"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/draft"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/initctl"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/instruct"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/questions"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

// liveSource is what `plan` and `why` show beside a rule that an answer made.
const liveSource = "allowed for this run"

var errNoQuestions = errors.New("a container asks no questions; change its operator's policy")

// Answer carries out the person's word on a question, or on a target that need not have been asked for.
func (r *Run) Answer(ctx context.Context, reply questions.Reply) (denial.Answer, error) {
	r.asking.answering.Lock()
	defer r.asking.answering.Unlock()
	if r.asking.over {
		return denial.Answer{}, initctl.ErrEnded
	}
	ask, err := r.subjectOf(reply)
	if err != nil {
		return denial.Answer{}, err
	}
	q := ask.Question
	answer := denial.Answer{ID: q.ID, Sandbox: r.draft.Name, Operation: q.Operation, Target: q.Target, Program: q.Program, Allowed: reply.Allow}
	if reply.Allow {
		err = r.allow(ctx, ask, reply.Save, &answer)
	} else {
		err = r.deny(ctx, ask, reply.Save, &answer)
	}
	if err != nil {
		return denial.Answer{}, err
	}
	r.settle(answer)
	if !reply.Allow && reply.ID == 0 {
		for _, other := range r.asking.board.Waiting() {
			if o := other.Question; o.Proposal == "" && answers.Covers(q.Keeps, o.Keeps) {
				r.settle(denial.Answer{ID: o.ID, Sandbox: o.Sandbox, Operation: o.Operation, Target: o.Target, Program: o.Program})
			}
		}
	}
	r.asking.board.Sweep()
	answer.Time = r.asking.answers[len(r.asking.answers)-1].Time
	return answer, nil
}

func (r *Run) settle(answer denial.Answer) {
	answer.Time = time.Now().UTC()
	r.asking.answers = append(r.asking.answers, answer)
	r.log.Answered(answer)
	r.asking.board.Settle(answer)
}

// subjectOf finds the question that a reply means, or makes one up for a target. A yes to new content
// needs the question's number, since only that says which content the person saw.
func (r *Run) subjectOf(reply questions.Reply) (questions.Ask, error) {
	waiting := r.asking.board.Waiting()
	if reply.ID != 0 {
		at := slices.IndexFunc(waiting, func(ask questions.Ask) bool { return ask.Question.ID == reply.ID })
		if at < 0 {
			return questions.Ask{}, questions.Unknown(reply.ID)
		}
		return waiting[at], nil
	}
	permit, err := answers.Resolve(r.Plan(), policy.Permit{Operation: policy.Operation(reply.Operation), Target: reply.Target, Role: r.Plan().Role})
	if err != nil {
		return questions.Ask{}, err
	}
	for _, ask := range waiting {
		q := ask.Question
		if q.Target == permit.Target && q.Operation == reply.Operation && (ask.Allow == nil || !reply.Allow) {
			return ask, nil
		}
	}
	return questions.Ask{Question: questions.Question{Operation: reply.Operation, Target: permit.Target, Keeps: permit}}, nil
}

func (r *Run) allow(ctx context.Context, ask questions.Ask, save bool, answer *denial.Answer) (err error) {
	keeps := ask.Question.Keeps
	if ask.Allow != nil {
		if answer.Note, err = ask.Allow(ctx); err != nil || !save {
			return err
		}
		if keeps.Operation == "" {
			answer.Note = strings.TrimPrefix(answer.Note+"; nothing was saved, since each of these is asked by itself", "; ")
			return nil
		}
	}
	note, err := r.widen(ctx, keeps)
	if errors.Is(err, instruct.ErrNextRun) {
		note, save, err = err.Error()+", so it starts with the next run", true, nil
		r.asking.mutex.Lock()
		r.asking.deferred = append(r.asking.deferred, keeps)
		r.asking.mutex.Unlock()
	}
	if err != nil {
		return err
	}
	if note != "" {
		answer.Note = note
	}
	if !save {
		return nil
	}
	// It is in force already, so the answer stands even if it cannot be kept.
	if err := r.draft.Site.Answers().Save(keeps); err != nil {
		answer.Note = "it could not be saved: " + err.Error()
	} else {
		answer.Saved, answer.Note = true, cmp.Or(answer.Note, ask.Question.SavedAs())
	}
	return nil
}

// widen puts a permit in force in the kernel, init and the proxy.
func (r *Run) widen(ctx context.Context, permit policy.Permit) (note string, err error) {
	permit.Source = liveSource
	plan := r.Plan()
	if permit.Target == policy.Registries && !plan.NamesRegistries() {
		informed := *plan
		informed.Registries = r.draft.Site.Registries(plan.RulesOfEveryRole())
		plan = &informed
	}
	next, err := answers.Widen(plan, permit)
	if err != nil {
		return "", err
	}
	switch e := plan.Enforcement(); {
	case permit.Operation == policy.OpEnv:
		return "", fmt.Errorf("%w: a program's variables are set when it starts", instruct.ErrNextRun)
	case len(next.Loopback) > len(plan.Loopback) && !e.Broker && !plan.Network.Shared:
		return "", fmt.Errorf("%w: this kernel has no broker, so the host's ports are fixed at launch", instruct.ErrNextRun)
	case permit.IsPath():
		err := r.openFolder(ctx, next, policy.Grant{Path: permit.Target, Write: permit.Operation == policy.OpWrite})
		if errors.Is(err, instruct.ErrNextRun) && permit.Operation == policy.OpWrite && e.Broker && !e.Mounts {
			// The broker makes the writes, whatever Landlock lets the sandbox read.
			note = "without namespaces this run can write there but not read; a later one can, with --allow-write or a saved answer"
		} else if err != nil {
			return "", err
		}
	}
	notices, err := r.replan(ctx, next)
	if len(notices) > 0 {
		note = strings.Join(notices, "; ")
	}
	return note, err
}

// replan replaces the live plan. If the ports cannot be had, the old one stays.
func (r *Run) replan(ctx context.Context, next *policy.Plan) (notices []string, err error) {
	content, err := next.MarshalJSON()
	if err != nil {
		return nil, err
	}
	if err := r.network.Proxy.SetPlan(next); err != nil {
		return nil, fmt.Errorf("%w: %w", instruct.ErrNextRun, err)
	}
	if notices, err = r.network.Publish(r.client, next.Network.Publish); err == nil {
		err = r.client.Replan(ctx, next)
	}
	if err != nil {
		_, _ = r.network.Publish(r.client, r.Plan().Network.Publish)
		return nil, errors.Join(err, r.network.Proxy.SetPlan(r.Plan()))
	}
	r.live.Store(next)
	// The hook and `paddock why` read this copy, and so can the rest of the sandbox.
	return notices, state.WriteFile(filepath.Join(r.draft.Layout.Run.Host, draft.PlanFile), []byte(r.scrub([]string{string(content)})[0]), 0o400)
}

// deny refuses a question for the rest of the run, or takes back a host or a port that was allowed by hand.
func (r *Run) deny(ctx context.Context, ask questions.Ask, save bool, answer *denial.Answer) error {
	if ask.Deny != nil {
		return ask.Deny()
	}
	permit := ask.Question.Keeps
	if save && permit.Operation != "" {
		err := r.draft.Site.Answers().Forget(permit)
		if answer.Saved = err == nil; err != nil && !errors.Is(err, answers.ErrNotSaved) {
			return err
		} else if err != nil {
			answer.Note = "it was not a saved answer; a deny rule in the policy stops later runs from asking"
		}
	}
	if ask.Question.ID != 0 {
		return nil
	}
	for _, held := range r.Plan().Permits {
		if next, had := r.Plan().Without(held); had && answers.Covers(permit, held) && r.canClose(next) {
			if _, err := r.replan(ctx, next); err != nil {
				return err
			}
		}
	}
	still := r.Plan().CheckPermit(permit)
	switch {
	case !still.Permits():
		return nil
	case answer.Saved:
		answer.Note = "this run keeps it until it ends"
		return nil
	}
	return fmt.Errorf("%s stays allowed in %s, by %s.\n  An answer can take back only a host or a port that a flag or an answer opened; `paddock stop %[2]s` ends the run", permit.Words(), r.draft.Name, still.Rule)
}

// canClose reports whether the host ports that next lacks can be closed. Without a network
// namespace, init lets those of the launch straight through.
func (r *Run) canClose(next *policy.Plan) bool {
	return next.Enforcement().OwnNetwork || !slices.ContainsFunc(r.draft.Plan.Loopback, func(address netip.AddrPort) bool {
		return !slices.Contains(next.Loopback, address)
	})
}
