package denial

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/paddock-sandbox/paddock/internal/printable"
)

const (
	digestLines  = 8
	linesPerRule = 3
	maxColumn    = 40
)

// Digest is the short account that ends a run, or "" if nothing was refused.
// Paths in the project are shown relative to it.
func Digest(entries []Entry, omitted int64, project string) string {
	if len(entries) == 0 {
		return ""
	}
	entries = withoutEchoes(entries)
	shown := choose(entries)
	text := heading(len(entries), omitted) + table(shown, project)
	if rest := len(entries) - len(shown); rest > 0 {
		text += fmt.Sprintf("  and %d more: `paddock log` lists them\n", rest)
	}
	return text
}

// withoutEchoes leaves out the hook's refusal of a target that the kernel refused too.
func withoutEchoes(entries []Entry) []Entry {
	refused := map[string]bool{}
	for _, entry := range entries {
		refused[entry.Target] = refused[entry.Target] || entry.Op != hookOp
	}
	return slices.DeleteFunc(slices.Clone(entries), func(entry Entry) bool { return entry.Op == hookOp && refused[entry.Target] })
}

// choose gives each rule a few lines before any rule gets more.
func choose(entries []Entry) []Entry {
	var picked, spare []int
	perRule := map[entryKey]int{}
	for i, entry := range entries {
		kind := entryKey{op: entry.Op, rule: entry.Rule}
		if entry.Op == hookOp {
			kind.rule = "" // made up inside, they could fill the digest
		}
		if perRule[kind]++; perRule[kind] <= linesPerRule {
			picked = append(picked, i)
		} else {
			spare = append(spare, i)
		}
	}
	picked = append(picked, spare...)[:min(len(entries), digestLines)]
	slices.Sort(picked)
	shown := make([]Entry, len(picked))
	for i, at := range picked {
		shown[i] = entries[at]
	}
	return shown
}

func heading(listed int, omitted int64) string {
	switch {
	case omitted > 0:
		return fmt.Sprintf("paddock: denied %d things, and %d more times that the log had no room for\n", listed, omitted)
	case listed == 1:
		return "paddock: denied 1 thing\n"
	}
	return fmt.Sprintf("paddock: denied %d things\n", listed)
}

func table(entries []Entry, project string) string {
	targets := make([]string, len(entries))
	opWidth, targetWidth := 0, 0
	for i, entry := range entries {
		targets[i] = printable.Text(entry.Target)
		if relative, ok := strings.CutPrefix(entry.Target, project+string(filepath.Separator)); ok && project != "" {
			targets[i] = printable.Text(relative)
		}
		opWidth = max(opWidth, len(entry.Op))
		targetWidth = max(targetWidth, min(utf8.RuneCountInString(targets[i]), maxColumn))
	}
	var text strings.Builder
	for i, entry := range entries {
		fmt.Fprintf(&text, "  %-*s  %-*s   %s\n", opWidth, printable.Text(entry.Op), targetWidth, targets[i], printable.Text(entry.explanation()))
	}
	return text.String()
}

func (e Entry) explanation() string {
	text := e.Rule
	if e.Remedy != "" {
		text += "; " + e.Remedy
	}
	if e.Count > 1 {
		text += fmt.Sprintf(" (%d times)", e.Count)
	}
	return text
}

// Text is the whole log, for a terminal.
func (r Record) Text() string {
	var text strings.Builder
	fmt.Fprintf(&text, "run %s, started %s\n", printable.Text(r.Run), r.Started.Local().Format("2006-01-02 15:04:05"))
	if len(r.Denials) == 0 {
		text.WriteString("no denials\n")
	} else {
		text.WriteString(strings.TrimPrefix(heading(len(r.Denials), r.Omitted), "paddock: ") + table(r.Denials, r.Project))
	}
	if len(r.Answers) > 0 {
		text.WriteString("answers\n")
	}
	for _, answer := range r.Answers {
		fmt.Fprintf(&text, "  %s  %s\n", answer.Time.Local().Format("15:04:05"), answer.Text())
	}
	if len(r.Hooks) > 0 {
		text.WriteString("hook decisions\n")
	}
	if r.HooksOmitted > 0 {
		fmt.Fprintf(&text, "  (%d earlier ones were dropped)\n", r.HooksOmitted)
	}
	for _, h := range r.Hooks {
		fields := []string{h.Time.Local().Format("15:04:05"), fmt.Sprintf("%-5s", h.Action), h.Role, h.Tool, h.Target, h.Rule, h.Reason}
		fields = slices.DeleteFunc(fields, func(field string) bool { return field == "" })
		text.WriteString("  " + printable.Text(strings.Join(fields, "  ")) + "\n")
	}
	return text.String()
}
