package watch

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

// Styles, as parameters of the terminal's SGR sequence.
const (
	bold     = "1"
	faint    = "2"
	reversed = "7"
	red      = "31"
	green    = "32"
	yellow   = "33"
)

const (
	// gutter starts every line that holds only a sandbox's text, so that none can pass for one of paddock's.
	gutter       = "  │ "
	listedAtOnce = 5
	leastWidth   = 20
)

func styled(style, text string) string { return "\x1b[" + style + "m" + text + ansi.ResetStyle }

// view draws the screen. The marked question gets the room that it needs, and the rest share what is left.
// It notes how much of that question has been shown.
func (m *model) view(now time.Time) []string {
	if m.width < leastWidth {
		return []string{"Too narrow."}
	}
	footer := m.footer()
	room := m.height - len(footer)
	var question []string
	if at := m.position(); at >= 0 {
		question = m.question(m.questions[at], room, now)
	}
	room -= len(question)
	take := func(lines []string, most int) []string {
		if most = min(most, room, len(lines)); most < min(2, len(lines)) {
			return nil // a heading alone
		}
		if most < len(lines) {
			lines = append(lines[:most-1:most-1], styled(faint, fmt.Sprintf("  and %d more", len(lines)-most+1)))
		}
		room -= len(lines)
		return lines
	}
	list := take(m.list(), room)
	sandboxes := take(m.sandboxLines(now), max(2, room/2))
	roles := take(m.roleLines(), max(2, room-3))
	recent := take(m.recentLines(room-1), room)

	lines := slices.Concat(sandboxes, roles, list, question, recent, make([]string, max(room, 0)), footer)
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, m.width, "…")
	}
	return lines
}

func (m *model) heading(text string) string {
	return styled(bold, text) + " " + styled(faint, strings.Repeat("─", max(0, m.width-ansi.StringWidth(text)-1)))
}

func (m *model) footer() (lines []string) {
	status := m.status
	if status == "" && m.err != nil {
		status = oneLine(m.err)
	}
	for _, line := range strings.Split(ansi.Wrap(status, m.width, ""), "\n") {
		if len(lines) < 3 {
			lines = append(lines, styled(yellow, line))
		}
	}
	key := func(key, does string) string { return styled(reversed, " "+key+" ") + " " + does + "  " }
	at := m.position()
	if at < 0 {
		return append(lines, key("q", "quit")+"No questions are waiting.")
	}
	keys := ""
	if allowsOnce(m.questions[at]) {
		keys = key("y", "once")
	}
	if m.questions[at].Keeps.Operation != "" {
		keys += key("a", "always")
	}
	if keys += key("n", "no"); len(m.questions) > 1 {
		keys += key("↑↓", "choose")
	}
	return append(lines, keys+key("q", "quit"))
}

func (m *model) short(path string) string {
	if rest, ok := strings.CutPrefix(path, m.home+"/"); ok && m.home != "" {
		path = "~/" + rest
	}
	return printable.Text(path)
}

func (m *model) sandboxLines(now time.Time) []string {
	lines, width := []string{m.heading("Sandboxes")}, 0
	for _, l := range m.sandboxes {
		width = max(width, len(l.Name))
	}
	for _, l := range m.sandboxes {
		program := printable.Text(l.Program[strings.LastIndexByte(l.Program, '/')+1:])
		if l.Role != "" {
			program += " as " + printable.Text(l.Role)
		}
		lines = append(lines, fmt.Sprintf("  %-*s  %7v  %s in %s", width, l.Name, now.Sub(l.Started).Round(time.Second), program, m.short(l.Project)))
	}
	if len(m.sandboxes) == 0 {
		lines = append(lines, "  None is running. Start one in another terminal, with `paddock run`.")
	}
	return lines
}

func (m *model) roleLines() []string {
	lines := slices.Clone(m.roles)
	for i, line := range lines {
		if !strings.HasPrefix(line, " ") {
			lines[i] = m.heading(strings.Replace(line, " "+m.home+"/", " ~/", 1))
		}
	}
	return lines
}

// list has a line for each question around the marked one, if there is a choice.
func (m *model) list() []string {
	if len(m.questions) < 2 {
		return nil
	}
	lines := []string{m.heading(fmt.Sprintf("%d questions", len(m.questions)))}
	first := max(0, min(m.position()-listedAtOnce/2, len(m.questions)-listedAtOnce))
	for _, q := range m.questions[first:min(first+listedAtOnce, len(m.questions))] {
		line := fmt.Sprintf("%d  %s  %-5s  %s", q.ID, q.Sandbox, q.Operation, q.ShownTarget())
		if q.ID == m.marked {
			lines = append(lines, styled(bold, "> "+line))
		} else {
			lines = append(lines, "  "+line)
		}
	}
	return lines
}

// question draws as much of the marked one as fits in room lines.
func (m *model) question(q sandbox.Question, room int, now time.Time) []string {
	title := fmt.Sprintf("Question %d from %s", q.ID, q.Sandbox)
	if left := q.WaitsUntil.Sub(now).Round(time.Second); left > 0 {
		title += fmt.Sprintf(", which waits %v more", left)
	} else if !q.Ended.IsZero() {
		title += ", which has ended"
	}
	text := m.wholeText(q)
	if m.total, m.page = len(text), room-1; m.page < len(text) {
		m.page--
	}
	if m.page < 1 {
		m.page = 0
		return nil
	}
	m.top = max(0, min(m.top, m.seen, len(text)-m.page))
	end := min(m.top+m.page, len(text))
	m.seen = max(m.seen, end)
	lines := append([]string{m.heading(title)}, text[m.top:end]...)
	if m.page < len(text) {
		lines = append(lines, styled(yellow, fmt.Sprintf("  lines %d to %d of %d; space reads on, b goes back", m.top+1, end, len(text))))
	}
	return lines
}

// wholeText is all that a yes agrees to. Nothing in it is cut short.
func (m *model) wholeText(q sandbox.Question) (lines []string) {
	add := func(style, start, text string) {
		for line := range strings.SplitSeq(ansi.Hardwrap(text, m.width-ansi.StringWidth(gutter+" "), true), "\n") {
			lines, start = append(lines, start+styled(style, line)), gutter+" "
		}
	}
	add(bold, "  ", q.Operation+" "+q.ShownTarget())
	add("", "  ", "why: "+q.Why())
	add("", "  ", "project: "+m.short(q.Project))
	if q.Keeps.Operation != "" && (string(q.Keeps.Operation) != q.Operation || q.Keeps.Target != q.Target) {
		add("", "  ", "always: "+q.Keeps.Words())
	}
	for line := range strings.Lines(q.Diff) {
		style := map[byte]string{'+': green, '-': red, '@': faint}[line[0]]
		add(style, gutter, strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    "))
	}
	return lines
}

// recentLines has the newest first.
func (m *model) recentLines(most int) []string {
	if len(m.recent) == 0 {
		return nil
	}
	lines := []string{m.heading("Recent changes")}
	for _, event := range slices.Backward(m.recent[len(m.recent)-max(0, min(most, len(m.recent))):]) {
		if event.Answer != nil {
			lines = append(lines, "  "+styled(faint, event.Answer.Time.Local().Format(time.TimeOnly))+"  "+event.Answer.Text())
			continue
		}
		path := m.short(event.Change.Path)
		for _, l := range m.sandboxes {
			if rest, ok := strings.CutPrefix(event.Change.Path, l.Project+"/"); ok && l.Name == event.Sandbox {
				path = printable.Text(rest)
			}
		}
		if len(m.sandboxes) != 1 {
			path += styled(faint, "  in "+event.Sandbox)
		}
		lines = append(lines, fmt.Sprintf("  %s  %-7s %s", styled(faint, event.Change.Time.Local().Format(time.TimeOnly)), event.Change.Verb, path))
	}
	return lines
}
