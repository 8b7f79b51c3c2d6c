package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"github.com/paddock-sandbox/paddock/internal/pathjson"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/denial"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/desk"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/live"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/questions"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
)

// Question is a refusal that a person may lift. Target, Program and Reason come from the sandbox and
// may hold anything: show them through the methods, or escape them.
type Question struct {
	// ID is never used again, so it always means this target and this content.
	ID      int    `json:"id"`
	Sandbox string `json:"sandbox"`
	Project string `json:"project"`
	// Operation is "net", "read", "write", "port" or "push", and Target is all that a yes allows.
	Operation string    `json:"operation"`
	Target    string    `json:"target"`
	Program   string    `json:"program"`
	Reason    string    `json:"reason"`
	Count     int64     `json:"count"`
	First     time.Time `json:"first"`
	// Proposal is the ID of the new content for a protected file. Diff shows it, and is safe to print.
	Proposal string `json:"proposal,omitempty"`
	Diff     string `json:"diff,omitempty"`
	// Keeps is what a yes with Save keeps for later runs, if anything.
	Keeps policy.Permit `json:"keeps,omitzero"`
	// WaitsUntil is when the refused call stops waiting for the answer, if it has waited.
	WaitsUntil time.Time `json:"waits_until,omitzero"`
	// Ended is set once the run is over. A yes then needs Save, unless it is to a proposal.
	Ended time.Time `json:"ended,omitzero"`
}

// ShownTarget is the whole target, safe to print, and relative if it lies in the project.
func (q Question) ShownTarget() string { return questions.Question(q).ShownTarget() }

// Why is the program that asked and the reason for the refusal, safe to print.
func (q Question) Why() string { return questions.Question(q).Why() }

// Command is the command line that says yes.
func (q Question) Command() string { return questions.Question(q).Command() }

// Reply is the person's word: on the question with an ID, or else on an Operation and a Target.
type Reply struct {
	ID        int    `json:"id,omitempty"`
	Operation string `json:"operation,omitempty"`
	Target    string `json:"target,omitempty"`
	Allow     bool   `json:"allow"`
	// Save keeps a yes for the project's later runs. With a no, it removes a saved yes.
	Save bool `json:"save,omitempty"`
}

// Answer is a Reply that was carried out.
type Answer struct {
	Time      time.Time `json:"time"`
	ID        int       `json:"id,omitempty"`
	Sandbox   string    `json:"sandbox,omitempty"`
	Operation string    `json:"operation"`
	Target    string    `json:"target"`
	Program   string    `json:"program,omitempty"`
	Allowed   bool      `json:"allowed"`
	// Saved says that the project's saved answers changed.
	Saved bool `json:"saved"`
	// Note says where the effect differs from what was asked, as when it must wait for the next run.
	Note string `json:"note,omitempty"`
}

// Text says what was decided, and is safe to print.
func (a Answer) Text() string { return denial.Answer(a).Text() }

// Event is one thing that happened to a sandbox's questions.
type Event struct {
	// Type is "question", "answer", "withdrawn" for a question that needs no answer any more, or "end" for the run.
	// [Watch] also gives "start" and "change".
	Type     string    `json:"type"`
	Sandbox  string    `json:"sandbox"`
	Question *Question `json:"question,omitempty"`
	Answer   *Answer   `json:"answer,omitempty"`
	Change   *Touch    `json:"change,omitempty"`
}

func newQuestion(q questions.Question) Question { return Question(q) }
func newAnswer(a denial.Answer) Answer          { return Answer(a) }

func publicEvents(ctx context.Context, from <-chan questions.Event) <-chan Event {
	events := make(chan Event)
	go func() {
		defer close(events)
		for event := range from {
			select {
			case events <- Event{
				Type: event.Type, Sandbox: event.Sandbox,
				Question: (*Question)(event.Question), Answer: (*Answer)(event.Answer), Change: (*Touch)(event.Change),
			}:
			case <-ctx.Done():
				return
			}
		}
	}()
	return events
}

// Questions returns those that wait for an answer, oldest first.
func (s *Sandbox) Questions() []Question { return each(s.run.Questions(), newQuestion) }

// Answer carries out a reply, which takes effect in the running sandbox. A path must be absolute.
func (s *Sandbox) Answer(ctx context.Context, reply Reply) (Answer, error) {
	answer, err := s.run.Answer(ctx, questions.Reply(reply))
	return Answer(answer), err
}

// Events yields the open questions, and then each event, until ctx or the sandbox ends. Meanwhile the sandbox
// counts as watched: a refused connection or protected write waits up to 30 seconds for the answer.
// The channel is closed early if its reader falls far behind.
func (s *Sandbox) Events(ctx context.Context) <-chan Event {
	return publicEvents(ctx, s.run.Events(ctx))
}

// Questions is [Sandbox.Questions].
func (l Live) Questions(ctx context.Context) ([]Question, error) {
	list, err := l.remote().Questions(ctx)
	return each(list, newQuestion), err
}

// Answer is [Sandbox.Answer]. It fails if the caller is in a sandbox.
func (l Live) Answer(ctx context.Context, reply Reply) (Answer, error) {
	answer, err := l.remote().Answer(ctx, questions.Reply(reply))
	return Answer(answer), err
}

// Events is [Sandbox.Events].
func (l Live) Events(ctx context.Context) (<-chan Event, error) {
	events, err := l.remote().Events(ctx)
	if err != nil {
		return nil, err
	}
	return publicEvents(ctx, events), nil
}

// Questions lists those of every live sandbox, or of the one with cfg's Name, and those that ended runs
// of cfg's project left open. If one sandbox does not answer, the others' questions come with the error.
func Questions(ctx context.Context, cfg Config) ([]Question, error) {
	d, err := desk.Open(site.Config(cfg))
	if err != nil {
		return nil, err
	}
	list, err := d.Questions(ctx)
	return each(list, newQuestion), err
}

// Respond does what `paddock allow` and `paddock deny` do. A reply by ID goes to the run that asked, live or
// ended. One by target goes to the sandbox with cfg's Name, else to that of cfg's project.
func Respond(ctx context.Context, cfg Config, reply Reply) (Answer, error) {
	d, err := desk.Open(site.Config(cfg))
	if err != nil {
		return Answer{}, err
	}
	answer, err := d.Answer(ctx, questions.Reply(reply))
	return Answer(answer), err
}

// SavedAnswers lists what is allowed for all runs of cfg's project.
func SavedAnswers(cfg Config) ([]policy.Permit, error) {
	d, err := desk.Open(site.Config(cfg))
	if err != nil {
		return nil, err
	}
	return d.Saved()
}

// Want asks the person for paths that a program is about to use, and reports whether they allowed any.
// It waits only while they are watching. After a yes, [Inside] gives the wider plan.
func (e *Enclosure) Want(ctx context.Context, program string, paths []policy.Permit) (allowed bool, err error) {
	body, err := pathjson.Marshal(live.Want{Program: program, Permits: paths[:min(len(paths), live.MaxWanted)]})
	if err == nil {
		body, err = e.post(ctx, live.RouteWant, bytes.NewReader(body))
	}
	if err == nil {
		err = json.Unmarshal(body, &allowed)
	}
	return allowed, err
}
