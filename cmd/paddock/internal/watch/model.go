package watch

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

const (
	// swapGuard is how long a yes is ignored after the marked question went unanswered. A sandbox can
	// replace its question just as the person reaches for the key.
	swapGuard  = 1500 * time.Millisecond
	keptEvents = 100
)

// overview is one look at all sandboxes.
type overview struct {
	sandboxes []sandbox.Live
	questions []sandbox.Question
	roles     []string
	err       error
}

// result is what came of a key that answered.
type result struct {
	id     int
	answer sandbox.Answer
	err    error
}

type model struct {
	overview
	home          string
	width, height int
	// recent holds changes and answers, oldest first.
	recent []sandbox.Event
	status string

	// marked is the number of the question that the keys act on, or 0.
	marked int
	// Of its text, top is the first line in view, page how many fit, and seen how many have been drawn with none left out.
	top, page, seen, total int
	// answering is the question whose answer is on its way, and answered the one before. An overview may be older than either.
	answering, answered int
	newest              int
	guardUntil          time.Time
}

func (m *model) resize(width, height int) {
	if width != m.width {
		m.mark(m.marked) // its lines break elsewhere now
	}
	m.width, m.height = width, height
}

func (m *model) mark(id int) { m.marked, m.top, m.seen, m.total = id, 0, 0, 0 }

func (m *model) position() int {
	return slices.IndexFunc(m.questions, func(q sandbox.Question) bool { return q.ID == m.marked })
}

// update takes a new overview, and reports whether it has a question that is new.
func (m *model) update(o overview, now time.Time) (news bool) {
	at := m.position()
	wasLive := at >= 0 && m.questions[at].Ended.IsZero()
	m.overview = o
	m.questions = slices.DeleteFunc(m.questions, func(q sandbox.Question) bool { return q.ID == m.answered })
	// What a run waits for comes before what an ended one left.
	slices.SortStableFunc(m.questions, func(a, b sandbox.Question) int { return a.Ended.Compare(b.Ended) })
	for _, q := range m.questions {
		news, m.newest = news || q.ID > m.newest, max(m.newest, q.ID)
	}
	if m.position() < 0 && (m.marked != m.answering || m.marked == 0) {
		if wasLive {
			m.guardUntil = now.Add(swapGuard)
		}
		m.markFirst()
	} else if news && !wasLive && m.answering == 0 && m.position() > 0 && m.questions[0].Ended.IsZero() {
		m.guardUntil = now.Add(swapGuard)
		m.markFirst()
	}
	return news
}

func (m *model) markFirst() {
	if m.mark(0); len(m.questions) > 0 {
		m.mark(m.questions[0].ID)
	}
}

func (m *model) hear(event sandbox.Event) {
	if event.Change == nil && event.Answer == nil {
		return
	}
	m.recent = append(slices.DeleteFunc(m.recent, func(old sandbox.Event) bool {
		return old.Change != nil && event.Change != nil && old.Change.Path == event.Change.Path
	}), event)
	m.recent = m.recent[max(0, len(m.recent)-keptEvents):]
}

// press acts on a key, and returns the reply that it gives, if any.
func (m *model) press(key string, now time.Time) (reply sandbox.Reply, ok bool) {
	at := m.position()
	if at < 0 || m.answering != 0 {
		return reply, false
	}
	q := m.questions[at]
	m.status = ""
	switch key {
	case "down", "j", "tab":
		m.mark(m.questions[(at+1)%len(m.questions)].ID)
	case "up", "k", "shift+tab":
		m.mark(m.questions[(at+len(m.questions)-1)%len(m.questions)].ID)
	case "space", "pgdown":
		m.top += m.page
	case "b", "pgup":
		m.top = max(0, m.top-m.page)
	case "y", "a", "n":
		switch {
		case now.Before(m.guardUntil):
			m.status = "The question has just changed. Read it, and press the key again."
		case key != "n" && (m.total == 0 || m.seen < m.total):
			m.top, m.status = m.seen, "There is more to this question. Read on, and press the key again."
		case key == "y" && !allowsOnce(q):
			m.status = "That run has ended. Press a to allow it for the next ones."
		default:
			m.answering, m.status = q.ID, fmt.Sprintf("Answering %d…", q.ID)
			return sandbox.Reply{ID: q.ID, Allow: key != "n", Save: key == "a"}, true
		}
	}
	return reply, false
}

func allowsOnce(q sandbox.Question) bool { return q.Ended.IsZero() || q.Proposal != "" }

func (m *model) settle(r result) {
	m.answering = 0
	if r.err != nil {
		m.status = "Not done: " + oneLine(r.err)
		return
	}
	m.answered, m.status = r.id, r.answer.Text()
	m.questions = slices.DeleteFunc(m.questions, func(q sandbox.Question) bool { return q.ID == r.id })
	m.markFirst()
}

func oneLine(err error) string { return printable.Text(strings.Join(strings.Fields(err.Error()), " ")) }
