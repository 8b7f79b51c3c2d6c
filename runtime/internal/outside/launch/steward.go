package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/internal/volume"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/container"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/denial"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/draft"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/terminal"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire/journal"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire/line"
)

// What a container and its steward tell each other. Paths are the container's.
type (
	whereabouts struct {
		Project string
		Mounts  []container.Shown
	}
	// located is empty if the project lies in no volume.
	located struct {
		Volumes []string
		// Protected is what git on the host would obey, by config that may mean nothing in the container.
		Protected []policy.Protected
	}
	briefing struct {
		Plan    *policy.Plan
		Program string
		// GitDir is the project's git folder, or "".
		GitDir string
	}
	ending struct {
		Outcome Outcome
		Failure string
	}
)

// steward is the half of a container's launcher that stays on the host. It has what a container must
// not: paddock's stored state, and a git that is not the image's. It is a Run with no init, whose plan
// has the host's paths, so it keeps a journal and a gate as any run does and the person's verbs find them.
type steward struct {
	*Run
	container.Steward
	volumes volume.Map
	// first is a pidfd of the container's first process.
	first  int
	writer *journal.Writer
	report func(folder string, outcome *Outcome) (path string, err error)
}

// RunSteward serves one container until it ends. report writes the report into the run's folder.
// Failures go to the container, as the steward has no stderr of its own.
func RunSteward(process container.Steward, report func(folder string, outcome *Outcome) (path string, err error)) error {
	s := &steward{Run: &Run{started: time.Now()}, Steward: process, report: report}
	if err := answerNext(s.Line, s.locate); err != nil || s.volumes == nil {
		return err
	}
	// Not deferred: after a panic, the run must be left for the next launch to judge.
	if err := answerNext(s.Line, s.begin); err != nil {
		s.release()
		return err
	}
	return s.serveContainer()
}

func answerNext[Question, Result any](from *os.File, answer func(*line.Call, Question) (Result, error)) error {
	call, err := line.Accept(from)
	if err != nil {
		return err
	}
	defer call.Close()
	return line.Answer(call, func(question Question) (Result, error) { return answer(call, question) })
}

func (s *steward) locate(call *line.Call, question whereabouts) (found located, err error) {
	volumes := container.FindVolumes(question.Mounts, s.Sources)
	project, onHost := volumes.ToHost(question.Project)
	if !onHost {
		return found, nil
	}
	caller, err := unix.GetsockoptUcred(wire.Descriptor(call.Socket), unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err == nil {
		s.first, err = unix.PidfdOpen(int(caller.Pid), 0)
	}
	if err != nil || len(call.Files) != 1 {
		return found, errors.Join(errors.New("the steward cannot follow the container's first process"), err)
	}
	s.volumes, s.streams, call.Files = volumes, &terminal.Streams{Files: [3]*os.File{2: call.Files[0]}}, nil
	if s.draft, err = draft.ReadStewarded(s.ID, project); err != nil {
		return found, err
	}
	// Before the repository is looked at, which a killed run may have made.
	if s.warnings, err = judgeOverdue(context.Background(), s.draft.Site.Config); err != nil {
		return found, err
	}
	found.Volumes = volumes.Mountpoints()
	found.Protected, err = s.draft.InspectStewarded(volumes)
	return found, err
}

// begin is the steward's launch. It returns the warnings.
func (s *steward) begin(_ *line.Call, brief briefing) (warnings []string, err error) {
	if err := s.draft.AdoptPlan(brief.Plan, brief.GitDir, s.volumes); err != nil {
		return nil, err
	}
	s.draft.Site.Config.Command = []string{brief.Program}
	for _, next := range []step{
		s.claimName,
		s.confine, // before any git runs on what the container brings
		s.openLog,
		s.openJournal,
		s.beginGate,
		s.publishPlan,
		s.startWriting,
		s.serveOwner,
	} {
		if err := next(context.Background()); err != nil {
			return nil, err
		}
	}
	return s.warnings, nil
}

// serveContainer answers calls until the container gives its outcome, or dies without.
func (s *steward) serveContainer() error {
	var calls sync.WaitGroup
	ran, insiders := false, s.serveForwarded()
	for {
		call, err := line.Accept(s.Line)
		if err != nil {
			s.Line.Close()
			break
		}
		// An exec can change files before the container is started.
		ran = ran || call.Kind == line.Started || call.Kind == line.Record
		switch call.Kind {
		case line.Forward:
			insiders.hand(call)
		case line.End:
			calls.Wait()
			return line.Answer(call, func(ended ending) (int, error) {
				if ended.Failure != "" {
					ended.Outcome.Failure = errors.New(ended.Failure)
				}
				return s.settle(&ended.Outcome), nil
			})
		default:
			calls.Go(func() { s.serveBroker(call) })
		}
	}
	// A process that is still dying can write to a file that it has open.
	s.awaitDeath()
	calls.Wait()
	if ran {
		s.settle(&Outcome{
			Command: s.draft.Site.Config.Command, Started: s.started, Seconds: time.Since(s.started).Seconds(),
			CommandExitCode: wire.ExitKilled, Fence: fenceState(s.Plan()), Protections: s.Plan().Protections,
		})
	}
	s.release()
	return nil
}

func (s *steward) awaitDeath() {
	for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
		_, err = unix.Poll([]unix.PollFd{{Fd: int32(s.first), Events: unix.POLLIN}}, -1)
	}
}

// settle runs the gate, gives the account and the report, and returns the container's exit status.
func (s *steward) settle(outcome *Outcome) int {
	outcome.Name, outcome.Project = s.draft.Name, s.draft.Site.Project.Root
	s.journal.whole = s.writer.End(0) == nil
	for _, finish := range s.hooks.end {
		finish(outcome)
	}
	outcome.ExitCode = outcome.exitCode()
	for _, e := range outcome.Denials {
		s.log.Add(denial.Event{Op: e.Op, Target: e.Target, Count: e.Count, Decision: policy.Decision{Rule: e.Rule, Protected: e.Protected, Remedy: e.Remedy}})
	}
	path, err := s.report(s.journal.run.Dir, outcome)
	// Before the container ends, so that the person's next command finds the run over.
	s.release()
	said, _ := fmt.Fprint(s.streams.Files[2], s.account(outcome))
	for _, text := range s.hooks.lastLines {
		more, _ := fmt.Fprint(s.streams.Files[2], text(outcome))
		said += more
	}
	if err != nil {
		s.say("cannot write the report: %s", printable.Text(err.Error()))
	} else if said > 0 {
		s.say("on the host the project is %s, and the report %s", printable.Text(outcome.Project), printable.Text(path))
	}
	return outcome.ExitCode
}
