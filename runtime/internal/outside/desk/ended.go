package desk

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/answers"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/denial"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/load"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/proposal"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/questions"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

// left returns the questions that a project's ended runs left open, and that still mean something.
func (d *Desk) left(project state.Project) ([]questions.Question, error) {
	stored, err := questions.Left(project)
	var open []questions.Question
	for _, q := range stored {
		// A later run asks again for what it still needs.
		if q.Proposal == "" && slices.ContainsFunc(d.running, func(r state.Record) bool { return r.Project == q.Project && r.Started.After(q.Ended) }) {
			continue
		}
		if q.Proposal != "" {
			p, err := proposal.Open(project.Proposals()).Get(q.Proposal)
			if err != nil {
				continue
			}
			q.Diff, _ = p.Review()
		}
		open = append(open, q)
	}
	return open, err
}

// answerLeft answers a question whose run has ended. A proposal can still be applied; all else can only be saved.
func (d *Desk) answerLeft(q questions.Question, reply questions.Reply) (denial.Answer, error) {
	project := d.dirs.Project(q.Project)
	answer := denial.Answer{Time: time.Now().UTC(), ID: q.ID, Sandbox: q.Sandbox, Operation: q.Operation, Target: q.Target, Program: q.Program, Allowed: reply.Allow}
	var err error
	switch store := proposal.Open(project.Proposals()); {
	case q.Proposal != "" && reply.Allow:
		_, err = store.Apply(q.Proposal)
	case q.Proposal != "":
		err = store.Drop(q.Proposal)
	case reply.Allow && !reply.Save:
		err = fmt.Errorf("the run that asked question %d has ended; `%s` allows it for the project's next runs", q.ID, q.Command())
	}
	if err == nil && reply.Allow && reply.Save && q.Keeps.Operation != "" {
		err = answers.Open(d.dirs, q.Project).Save(q.Keeps)
		answer.Saved, answer.Note = err == nil, q.SavedAs()
	}
	if err != nil {
		return denial.Answer{}, err
	}
	return answer, closeLeft(project, answer, func(other questions.Question) bool {
		return other.ID == q.ID || answer.Saved && other.Proposal == "" && answers.Covers(q.Keeps, other.Keeps)
	})
}

// saveTarget changes the saved answers of a project in which nothing runs.
func (d *Desk) saveTarget(permit policy.Permit, allow bool) (denial.Answer, error) {
	s := d.here
	var err error
	if permit.Role = d.cfg.Role; !allow {
		err = s.Answers().Forget(permit)
	} else if permit, err = d.checkAgainstPolicy(permit); err == nil {
		err = s.Answers().Save(permit)
	}
	if err != nil {
		return denial.Answer{}, err
	}
	answer := denial.Answer{Time: time.Now().UTC(), Operation: string(permit.Operation), Target: permit.Target, Allowed: allow, Saved: true}
	return answer, closeLeft(s.Project, answer, func(q questions.Question) bool { return q.Proposal == "" && answers.Covers(permit, q.Keeps) })
}

// checkAgainstPolicy refuses to save what the next run would refuse all the same.
func (d *Desk) checkAgainstPolicy(permit policy.Permit) (policy.Permit, error) {
	s := d.here
	loaded, err := load.Policy(s.PolicyRequest())
	if err != nil {
		return permit, err
	}
	facts := s.Facts(loaded)
	facts.Off = []string{s.Dirs.Config, s.Dirs.State, s.Dirs.Runtime}
	plan, err := policy.Compile(loaded.Policy, facts)
	if err == nil {
		permit, err = answers.Resolve(plan, permit)
	}
	if err == nil {
		_, err = answers.Widen(plan, permit)
	}
	return permit, err
}

// closeLeft drops the left questions that an answer settles, and logs it with each run that asked.
func closeLeft(project state.Project, answer denial.Answer, settles func(questions.Question) bool) error {
	var logErr error
	err := questions.Forget(project, func(q questions.Question) bool {
		if !settles(q) {
			return false
		}
		logged := answer
		logged.ID, logged.Sandbox, logged.Program = q.ID, q.Sandbox, q.Program
		logErr = errors.Join(logErr, denial.AnsweredLater(project.Logs(), q.First, logged))
		return true
	})
	return errors.Join(err, logErr)
}
