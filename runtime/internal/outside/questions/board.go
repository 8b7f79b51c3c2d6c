package questions

import (
	"context"
	"crypto/sha256"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/denial"
)

// Patience is how long a refused call waits for the answer while someone is watching.
const Patience = 30 * time.Second

const (
	// maxWaiting holds for each operation, so that a flood of one cannot hide the others.
	maxWaiting = 20
	// maxUnanswered bounds the numbers that a sandbox can use up by replacing its own questions.
	maxUnanswered = 1000
	maxTarget     = 1024
	maxText       = 200
	// A watcher that is this many events behind is dropped.
	maxBacklog = 256
	// arrival is how long a watcher of all sandboxes gets to find this one. One that is suspended costs that once.
	arrival = 5 * time.Second
)

// Ask is a refusal that a person may lift.
type Ask struct {
	// Question has Operation, Target and Reason set, and may have Program, Count, Proposal, Diff and Keeps.
	Question Question
	// Allow carries out a yes, and may return a note for the person. If it is nil, a yes adds Keeps to the live plan.
	Allow func(context.Context) (note string, err error)
	// Deny, if set, carries out a no.
	Deny func() error
	// Moot, if set, reports that the question needs no answer any more.
	Moot func() bool
}

// Config is what a Board needs from its run.
type Config struct {
	Sandbox, Project string
	// Number returns a number that no other question of this user has had.
	Number func() (int, error)
	// Unseen is told of each new question that nobody is watching. It must not block.
	Unseen func(Question)
	// Expected reports that someone watches all sandboxes, and so is about to find this one.
	Expected func() bool
	Patience time.Duration
}

// Board is the questions of one run. Its methods may be called concurrently.
type Board struct {
	config Config

	mutex      sync.Mutex
	waiting    []*Entry
	refused    map[subject]bool
	watchers   map[chan Event]bool
	unanswered int
	closed     bool
	// unwatched is closed when the last watcher leaves.
	unwatched chan struct{}
	// found is closed when the first watcher comes, and expectedBy is when the board stops waiting for one.
	found      chan struct{}
	expectedBy time.Time
}

// subject is what makes two refusals the same question.
type subject struct {
	operation, target string
	content           [sha256.Size]byte
}

func subjectOf(q Question) subject {
	return subject{q.Operation, q.Target, sha256.Sum256([]byte(q.Diff))}
}

// Entry is a question on a board. A nil Entry is one that was not asked, and is refused.
type Entry struct {
	board   *Board
	ask     Ask
	subject subject
	settled chan struct{}
	lifted  bool
}

// New touches nothing until there is a question.
func New(config Config) *Board {
	return &Board{config: config, refused: map[subject]bool{}, watchers: map[chan Event]bool{}, found: make(chan struct{})}
}

// Post asks a question, or counts a repeat of it. Other content for the same target replaces the
// question under a new number, so a number always means what was first shown. It returns nil if the
// person has said no to this, or the board has no room.
func (b *Board) Post(ask Ask) *Entry {
	q := &ask.Question
	about := subjectOf(*q)
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.closed || b.refused[about] || len(q.Target) > maxTarget {
		return nil
	}
	alike := 0
	for _, e := range slices.Clone(b.waiting) {
		held := &e.ask.Question
		switch {
		case e.subject == about && held.Proposal == q.Proposal:
			held.Count += max(q.Count, 1)
			return e
		case held.Operation == q.Operation && held.Target == q.Target:
			b.remove(e, false, Event{Type: Withdrawn})
		case held.Operation == q.Operation && (held.Proposal == "") == (q.Proposal == ""):
			alike++
		}
	}
	if alike >= maxWaiting || b.unanswered >= maxUnanswered {
		return nil
	}
	var err error
	if q.ID, err = b.config.Number(); err != nil {
		return nil // the refusal stands, and is in the log
	}
	b.unanswered++
	q.Sandbox, q.Project, q.First, q.Count = b.config.Sandbox, b.config.Project, time.Now().UTC(), max(q.Count, 1)
	q.Program, q.Reason = clip(q.Program), clip(q.Reason)
	e := &Entry{board: b, ask: ask, subject: about, settled: make(chan struct{})}
	b.waiting = append(b.waiting, e)
	b.publish(Event{Type: Asked, Question: new(*q)})
	if len(b.watchers) == 0 && !b.config.Expected() {
		b.config.Unseen(*q)
	}
	return e
}

func clip(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText], "") + "…"
}

// Wait reports whether the refusal was lifted, so that the call is worth judging again. It waits only
// while someone is watching. All repeats share one deadline, so that an unattended watch delays a program once.
func (e *Entry) Wait(ctx context.Context) (lifted bool) {
	if e == nil {
		return false
	}
	b := e.board
	b.awaitWatcher(ctx)
	b.mutex.Lock()
	watched, unwatched, q := len(b.watchers) > 0, b.unwatched, &e.ask.Question
	if watched && q.WaitsUntil.IsZero() {
		q.WaitsUntil = time.Now().UTC().Add(b.config.Patience)
	}
	deadline := q.WaitsUntil
	b.mutex.Unlock()
	if watched {
		select {
		case <-e.settled:
		case <-unwatched:
		case <-time.After(time.Until(deadline)):
		case <-ctx.Done():
		}
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return e.lifted
}

func (b *Board) awaitWatcher(ctx context.Context) {
	b.mutex.Lock()
	if b.expectedBy.IsZero() && b.config.Expected() {
		b.expectedBy = time.Now().Add(arrival)
	}
	deadline := b.expectedBy
	b.mutex.Unlock()
	select {
	case <-b.found:
	case <-time.After(time.Until(deadline)):
	case <-ctx.Done():
	}
}

// Waiting returns the open questions, oldest first.
func (b *Board) Waiting() []Ask {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	asks := make([]Ask, len(b.waiting))
	for i, e := range b.waiting {
		asks[i] = e.ask
	}
	return asks
}

// Settle records an answer, and releases the calls that wait for it. A no holds for the rest of the
// run: repeats are refused without a question.
func (b *Board) Settle(answer denial.Answer) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	event := Event{Type: Answered, Answer: &answer}
	about := subjectOf(Question{Operation: answer.Operation, Target: answer.Target})
	if at := slices.IndexFunc(b.waiting, func(e *Entry) bool { return e.ask.Question.ID == answer.ID }); at >= 0 {
		about = b.waiting[at].subject
		b.unanswered--
		b.remove(b.waiting[at], answer.Allowed, event)
	} else {
		b.publish(event)
	}
	b.refused[about] = !answer.Allowed
}

// Sweep withdraws the questions that are moot. Their calls are judged again.
func (b *Board) Sweep() {
	b.mutex.Lock()
	entries := slices.Clone(b.waiting)
	b.mutex.Unlock()
	for _, e := range entries {
		if moot := e.ask.Moot; moot != nil && moot() {
			b.mutex.Lock()
			b.remove(e, true, Event{Type: Withdrawn})
			b.mutex.Unlock()
		}
	}
}

func (b *Board) remove(e *Entry, lifted bool, event Event) {
	if at := slices.Index(b.waiting, e); at >= 0 {
		b.waiting = slices.Delete(b.waiting, at, at+1)
		e.lifted, event.Question = lifted, new(e.ask.Question)
		event.Question.Diff = ""
		close(e.settled)
		b.publish(event)
	}
}

// Watch yields the open questions and then each event, until stop is called or the board is closed.
// While anyone watches, refused calls wait.
func (b *Board) Watch() (events <-chan Event, stop func()) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	queue := make(chan Event, len(b.waiting)+maxBacklog)
	if b.closed {
		queue <- Event{Type: End, Sandbox: b.config.Sandbox}
		close(queue)
		return queue, func() {}
	}
	for _, e := range b.waiting {
		queue <- Event{Type: Asked, Sandbox: b.config.Sandbox, Question: new(e.ask.Question)}
	}
	if b.unwatched == nil {
		close(b.found)
	}
	if len(b.watchers) == 0 {
		b.unwatched = make(chan struct{})
	}
	b.watchers[queue] = true
	return queue, func() {
		b.mutex.Lock()
		defer b.mutex.Unlock()
		b.drop(queue)
	}
}

func (b *Board) publish(event Event) {
	event.Sandbox = b.config.Sandbox
	for queue := range b.watchers {
		select {
		case queue <- event:
		default:
			b.drop(queue)
		}
	}
}

func (b *Board) drop(queue chan Event) {
	if !b.watchers[queue] {
		return
	}
	delete(b.watchers, queue)
	close(queue)
	if len(b.watchers) == 0 {
		close(b.unwatched)
	}
}

// Close ends every watch and wait, and returns the questions that were left open.
func (b *Board) Close() (left []Question) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.publish(Event{Type: End})
	for queue := range b.watchers {
		b.drop(queue)
	}
	for _, e := range b.waiting {
		q := e.ask.Question
		q.Ended, q.WaitsUntil = time.Now().UTC(), time.Time{}
		left = append(left, q)
	}
	b.closed, b.waiting = true, nil
	return left
}
