package launch

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/answers"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/denial"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/desktop"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/live"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/questions"
)

// lookEvery is how often a watched run looks for new servers, and for questions that were settled elsewhere.
const lookEvery = 300 * time.Millisecond

func init() {
	route(owner|observers, "GET "+live.RouteQuestions, personOnly((*Run).serveQuestions))
	route(owner|observers, "POST "+live.RouteAnswer, personOnly((*Run).serveAnswer))
	route(owner|observers, "GET "+live.RouteEvents, personOnly((*Run).serveEvents))
	route(insiders, "POST "+live.RouteName, func(r *Run, w http.ResponseWriter, _ *http.Request) { control.Answer(w, r.Name()) })
}

// asking is a run's questions and their answers. A container has none: its operator's policy is the last word.
type asking struct {
	board *questions.Board

	// answering is held for the whole of an answer, so that each widens the plan that the last one left.
	answering sync.Mutex
	answers   []denial.Answer
	over      bool

	// servers is what listened inside at the last look.
	servers atomic.Pointer[map[int]string]

	mutex sync.Mutex
	// deferred were allowed but wait for the next run, so asking again would not help.
	deferred []policy.Permit
}

// openQuestions starts turning refusals into questions, and keeps the open ones when the run ends.
func (r *Run) openQuestions(context.Context) error {
	s, notifier := r.draft.Site, desktop.New(r.draft.Site.Env)
	r.asking.board = questions.New(questions.Config{
		Sandbox: r.draft.Name, Project: s.Project.Root, Patience: questions.Patience,
		Number:   func() (int, error) { return questions.NextNumber(s.Dirs) },
		Expected: func() bool { return questions.Announced(s.Dirs) },
		Unseen: func(q questions.Question) {
			if q.Operation != string(policy.OpPort) { // found only because the person is listing questions
				notifier.Notify("paddock: "+q.Sandbox+" has a question", questions.Field(q.Operation)+" "+q.ShownTarget()+"\nAnswer with: paddock watch")
			}
		},
	})
	r.onRelease(notifier.Close)
	r.onEvents(r.askForPaths)
	r.onEnd(func(outcome *Outcome) {
		r.asking.answering.Lock()
		defer r.asking.answering.Unlock()
		r.asking.over, outcome.Answers = true, r.asking.answers
		r.asking.board.Sweep()
		// A server, or a call that waited to be carried out, has ended with the run.
		outcome.Questions = slices.DeleteFunc(r.asking.board.Close(), func(q questions.Question) bool {
			return q.Proposal == "" && (q.Keeps.Operation == "" || q.Keeps.Operation == policy.OpPort)
		})
		if err := questions.Leave(s.Project, r.started, slices.Clone(outcome.Questions)); err != nil {
			r.say("cannot keep the open questions: %s", questions.Field(err.Error()))
		}
	})
	return nil
}

// post asks the person a question. Wait on the result to hold the refused call while they watch.
func (r *Run) post(ask questions.Ask) *questions.Entry {
	if r.asking.board == nil {
		return nil
	}
	if ask.Question.Keeps.Operation != "" {
		ask.Question.Keeps.Role = r.Plan().Role
	}
	return r.asking.board.Post(ask)
}

// postPermit asks whether to add a permit to the plan.
func (r *Run) postPermit(permit policy.Permit, program, reason string, count int) *questions.Entry {
	permit, err := permit.Clean()
	moot := func() bool { return r.Plan().CheckPermit(permit).Permits() || r.isDeferred(permit) }
	if err != nil || moot() {
		return nil
	}
	return r.post(questions.Ask{Moot: func() bool { return moot() || r.asksForMore(permit) }, Question: questions.Question{
		Operation: string(permit.Operation), Target: permit.Target, Program: program, Reason: reason, Count: int64(count), Keeps: permit,
	}})
}

// asksForMore reports whether a question waits for a folder of the project that holds this path.
func (r *Run) asksForMore(permit policy.Permit) bool {
	return slices.ContainsFunc(r.asking.board.Waiting(), func(ask questions.Ask) bool {
		wider := ask.Question.Keeps
		return permit.IsPath() && wider.Target != permit.Target && answers.Covers(wider, permit) && abspath.Within(ask.Question.Project, wider.Target)
	})
}

func (r *Run) isDeferred(permit policy.Permit) bool {
	r.asking.mutex.Lock()
	defer r.asking.mutex.Unlock()
	return slices.ContainsFunc(r.asking.deferred, func(held policy.Permit) bool { return answers.Covers(held, permit) })
}

// Questions returns those that wait for an answer, oldest first.
func (r *Run) Questions() []questions.Question {
	r.lookAround()
	list := []questions.Question{}
	for _, ask := range r.asking.board.Waiting() {
		list = append(list, ask.Question)
	}
	return list
}

func (r *Run) lookAround() {
	r.askForServers()
	r.asking.board.Sweep()
}

// Events yields the open questions and then what happens to questions, until ctx or the run ends.
// Meanwhile the run counts as watched.
func (r *Run) Events(ctx context.Context) <-chan questions.Event {
	events, stop := r.asking.board.Watch()
	go func() {
		defer stop()
		tick := time.NewTicker(lookEvery)
		defer tick.Stop()
		for {
			r.lookAround()
			select {
			case <-tick.C:
			case <-ctx.Done():
				return
			case <-r.done:
				return
			}
		}
	}()
	return events
}

// personOnly keeps a route from every sandbox, this one or another, whatever socket it can reach.
func personOnly(serve handler) handler {
	return func(r *Run, w http.ResponseWriter, request *http.Request) {
		if r.asking.board == nil {
			control.Fail(w, http.StatusNotFound, errNoQuestions)
		} else if err := control.FromOutside(request); err != nil {
			control.Fail(w, http.StatusForbidden, err)
		} else {
			serve(r, w, request)
		}
	}
}

func (r *Run) serveQuestions(w http.ResponseWriter, _ *http.Request) {
	control.Answer(w, live.QuestionList{Questions: r.Questions()})
}

func (r *Run) serveAnswer(w http.ResponseWriter, request *http.Request) {
	var reply questions.Reply
	if !control.Read(w, request, &reply) {
		return
	}
	// An answer that is begun is finished, even if its caller goes.
	answer, err := r.Answer(context.WithoutCancel(request.Context()), reply)
	if err != nil {
		control.Fail(w, http.StatusBadRequest, err)
		return
	}
	control.Answer(w, answer)
}

func (r *Run) serveEvents(w http.ResponseWriter, request *http.Request) {
	events := r.Events(request.Context())
	control.Send(w, func(yield func(questions.Event) bool) {
		for event := range events {
			if !yield(event) {
				return
			}
		}
	})
}
