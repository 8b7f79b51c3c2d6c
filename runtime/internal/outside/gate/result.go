package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/printable"
)

const (
	maxFindings   = 1000
	shownFindings = 20
)

// Finding is one thing that the gate saw.
type Finding struct {
	// Path is relative to the project if it lies there.
	Path string `json:"path"`
	// Where is "work tree", "index", a commit, a ref or "git folder".
	Where  string `json:"where"`
	Reason string `json:"reason"`
}

// Result is the gate's verdict. Violations fail it; Notices are for the person to look at.
type Result struct {
	Violations []Finding `json:"violations"`
	Notices    []Finding `json:"notices"`
	// Omitted counts the findings for which the lists had no room.
	Omitted int `json:"omitted,omitempty"`
}

// findings collects a Result.
type findings struct {
	project string
	seen    map[Finding]bool
	result  Result
}

func (f *findings) violation(path, where, reason string) {
	f.add(&f.result.Violations, path, where, reason)
}

func (f *findings) notice(path, where, reason string) { f.add(&f.result.Notices, path, where, reason) }

func (f *findings) add(list *[]Finding, path, where, reason string) {
	finding := Finding{Path: f.short(path), Where: where, Reason: reason}
	switch {
	case f.seen[finding]:
	case len(*list) == maxFindings:
		f.result.Omitted++
	default:
		if f.seen == nil {
			f.seen = map[Finding]bool{}
		}
		f.seen[finding] = true
		*list = append(*list, finding)
	}
}

func (f *findings) short(path string) string {
	if path == f.project {
		return "."
	}
	return strings.TrimPrefix(path, f.project+"/")
}

func (f *findings) done() Result {
	for _, list := range []*[]Finding{&f.result.Violations, &f.result.Notices} {
		if *list == nil {
			*list = []Finding{}
		}
		slices.SortStableFunc(*list, func(a, b Finding) int { return cmp.Compare(a.Path, b.Path) })
	}
	return f.result
}

// Text is the verdict for a terminal, or "" if there is nothing to say.
func (r Result) Text() string {
	var text strings.Builder
	if len(r.Violations) > 0 {
		text.WriteString("paddock: the gate failed. Nothing was undone: review these before you run, commit or merge anything.\n")
		writeFindings(&text, r.Violations)
	}
	if len(r.Notices) > 0 {
		text.WriteString("paddock: worth a look\n")
		writeFindings(&text, r.Notices)
	}
	return text.String()
}

func writeFindings(text *strings.Builder, list []Finding) {
	shown, width := list[:min(len(list), shownFindings)], 0
	for _, f := range shown {
		width = max(width, min(len(f.Path), 40))
	}
	for _, f := range shown {
		fmt.Fprintf(text, "  %-*s   %s\n", width, printable.Text(f.Path), printable.Text(f.Where+": "+f.Reason))
	}
	if rest := len(list) - len(shown); rest > 0 {
		fmt.Fprintf(text, "  and %d more, which `run --report` and `gate --json` list\n", rest)
	}
}

// Add joins another verdict to r.
func (r *Result) Add(other Result) {
	r.Violations, r.Notices, r.Omitted = append(r.Violations, other.Violations...), append(r.Notices, other.Notices...), r.Omitted+other.Omitted
}
