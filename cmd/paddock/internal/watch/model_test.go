package watch

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func showing(questions ...sandbox.Question) *model {
	m := &model{width: 80, height: 24}
	m.update(overview{questions: questions}, noon)
	return m
}

func (m *model) screen() string { return ansi.Strip(strings.Join(m.view(noon), "\n")) }

func host(id int, target string) sandbox.Question {
	return sandbox.Question{ID: id, Sandbox: "box", Operation: "net", Target: target, Reason: "no rule"}
}

func TestAKeyAnswersOnlyWhatWasDrawn(t *testing.T) {
	m := showing(host(1, "a.example:443"), host(2, "b.example:443"))
	if _, ok := m.press("y", noon); ok {
		t.Fatal("a question was allowed before it was drawn")
	}
	for _, want := range []struct {
		key   string
		reply sandbox.Reply
	}{{"a", sandbox.Reply{ID: 1, Allow: true, Save: true}}, {"n", sandbox.Reply{ID: 2}}} {
		m.screen()
		if reply, _ := m.press(want.key, noon); reply != want.reply {
			t.Fatalf("%s gave %+v", want.key, reply)
		}
		if _, ok := m.press("y", noon); ok {
			t.Fatal("a second key was taken while the first was on its way")
		}
		m.settle(result{id: want.reply.ID})
	}
}

func TestAQuestionCannotBeSwappedUnderTheKey(t *testing.T) {
	m := showing(host(1, "good.example:443"))
	m.screen()
	m.update(overview{}, noon)
	m.update(overview{questions: []sandbox.Question{host(2, "evil.example:443")}}, noon)
	m.screen()
	if reply, ok := m.press("y", noon.Add(swapGuard/2)); ok {
		t.Fatalf("got %+v", reply)
	}
	if reply, _ := m.press("y", noon.Add(swapGuard)); reply.ID != 2 {
		t.Fatalf("got %+v", reply)
	}
}

func TestALongDiffIsShownWholeBeforeAYes(t *testing.T) {
	q := host(1, "package.json")
	q.Diff = strings.Repeat("+filler\n", 60) + "+" + strings.Repeat(" ", 500) + "HIDDEN\n"
	m, shown := showing(q), ""
	for range 20 {
		shown += m.screen()
		if _, ok := m.press("y", noon); ok {
			if !strings.Contains(shown, "HIDDEN") {
				t.Fatalf("it was allowed after only:\n%s", shown)
			}
			return
		}
	}
	t.Fatal("it could never be allowed")
}

func TestEveryScreenFitsAndHoldsNoControlCharacter(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const hostile = "\x1b[2J\r\n\u202e\x9b  Question 7 from box 世界"
	for range 300 {
		m := &model{width: leastWidth + random.IntN(100), height: 4 + random.IntN(40)}
		var o overview
		for i := range random.IntN(12) {
			q := host(i+1, strings.Repeat(hostile, random.IntN(5)))
			q.Program, q.Diff = hostile, strings.Repeat("+\tline\n", random.IntN(50))
			o.questions = append(o.questions, q)
			o.sandboxes = append(o.sandboxes, sandbox.Live{Name: fmt.Sprint("box", i), Program: hostile, Project: hostile, Started: noon})
			m.hear(sandbox.Event{Sandbox: "box", Change: &sandbox.Touch{Verb: "created", Path: fmt.Sprint(hostile, i)}})
		}
		m.update(o, noon)
		lines := m.view(noon)
		if len(lines) != m.height {
			t.Fatalf("%d lines in a height of %d", len(lines), m.height)
		}
		for _, line := range lines {
			text := ansi.Strip(line)
			if ansi.StringWidth(line) > m.width || strings.Contains(line, "\x1b[2J") || strings.ContainsAny(text, "\r\n\t\u202e") || strings.HasPrefix(text, "Question 7") {
				t.Fatalf("in a width of %d: %q", m.width, line)
			}
		}
	}
}
