// Package questions turns the refusals that a person may lift into numbered questions, and holds
// them until they are answered. A sandbox chooses how often it is refused and under which names, so
// everything here is bounded, and no text in a Question is safe to print as it stands.
package questions

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/denial"
)

// Question is sandbox.Question, which documents the fields.
type Question struct {
	ID         int           `json:"id"`
	Sandbox    string        `json:"sandbox"`
	Project    string        `json:"project"`
	Operation  string        `json:"operation"`
	Target     string        `json:"target"`
	Program    string        `json:"program"`
	Reason     string        `json:"reason"`
	Count      int64         `json:"count"`
	First      time.Time     `json:"first"`
	Proposal   string        `json:"proposal,omitempty"`
	Diff       string        `json:"diff,omitempty"`
	Keeps      policy.Permit `json:"keeps,omitzero"`
	WaitsUntil time.Time     `json:"waits_until,omitzero"`
	Ended      time.Time     `json:"ended,omitzero"`
}

// Reply is sandbox.Reply, which documents the fields.
type Reply struct {
	ID        int    `json:"id,omitempty"`
	Operation string `json:"operation,omitempty"`
	Target    string `json:"target,omitempty"`
	Allow     bool   `json:"allow"`
	Save      bool   `json:"save,omitempty"`
}

// The types of Event.
const (
	Asked     = "question"
	Answered  = "answer"
	Withdrawn = "withdrawn"
	End       = "end"
	// These come only from the desk.
	Start   = "start"
	Changed = "change"
)

// Event is sandbox.Event, which documents the fields.
type Event struct {
	Type     string         `json:"type"`
	Sandbox  string         `json:"sandbox"`
	Question *Question      `json:"question,omitempty"`
	Answer   *denial.Answer `json:"answer,omitempty"`
	Change   *Change        `json:"change,omitempty"`
}

// Change is sandbox.Touch, which documents the fields.
type Change struct {
	Time time.Time `json:"time"`
	Verb string    `json:"verb"`
	Path string    `json:"path"`
}

// Unknown is the error for a number that no waiting question has.
func Unknown(id int) error {
	return fmt.Errorf("no question %d is waiting; it may have been answered or replaced, and `paddock questions` lists those that are", id)
}

// Repeats reports whether two questions of one project ask for the same.
func (q Question) Repeats(other Question) bool {
	return q.Project == other.Project && q.Operation == other.Operation && q.Target == other.Target && q.Keeps == other.Keeps
}

// SavedAs names what a saved yes keeps, if that is not the question's own target.
func (q Question) SavedAs() string {
	if q.Keeps.Operation == "" || string(q.Keeps.Operation) == q.Operation && q.Keeps.Target == q.Target {
		return ""
	}
	return "what is saved is " + q.Keeps.Words()
}

// Command is what the person runs to say yes.
func (q Question) Command() string {
	if !q.Ended.IsZero() && q.Proposal == "" {
		return fmt.Sprintf("paddock allow --save %d", q.ID)
	}
	return fmt.Sprintf("paddock allow %d", q.ID)
}

// ShownTarget is the whole target, safe to print, and relative if it lies in the project.
func (q Question) ShownTarget() string {
	target := q.Target
	if target != q.Project && abspath.Within(q.Project, target) {
		target = target[len(q.Project)+1:]
	}
	return Field(target)
}

// Field makes a sandbox's text safe to print beside other fields. It quotes text with a run of
// spaces, which could otherwise pass for the gap before another column, or for a new line.
func Field(text string) string {
	if strings.Contains(text, "  ") || strings.TrimSpace(text) != text {
		return strings.ReplaceAll(fmt.Sprintf("%q", text), " ", `\x20`)
	}
	return printable.Text(text)
}

// Why is the program that asked and the reason for the refusal, safe to print.
func (q Question) Why() string {
	text := Field(q.Reason)
	if q.Program != "" {
		text = Field(q.Program) + ": " + text
	}
	if q.Count > 1 {
		text += fmt.Sprintf(" (%d times)", q.Count)
	}
	return text
}

// Table has one line for each question, ending in the command that allows it.
func Table(list []Question) string {
	const widest = 40
	rows, widths := make([][4]string, len(list)), [4]int{}
	for i, q := range list {
		rows[i] = [4]string{fmt.Sprint(q.ID), Field(q.Operation), q.ShownTarget(), q.Why()}
		for column, text := range rows[i] {
			widths[column] = max(widths[column], min(utf8.RuneCountInString(text), widest))
		}
	}
	var text strings.Builder
	for i, row := range rows {
		fmt.Fprintf(&text, "  %*s  %-*s  %-*s   %-*s   %s\n", widths[0], row[0], widths[1], row[1], widths[2], row[2], widths[3], row[3], list[i].Command())
	}
	return text.String()
}

// Digest is the last lines of a run, or "" if no question is waiting. setting gives the line of a
// policy that has the effect of a yes, or "", since in CI nobody is there to answer.
func Digest(list []Question, setting func(Question) string) string {
	const lines = 5
	if len(list) == 0 {
		return ""
	}
	count, shown := "1 question is", list[:min(len(list), lines)]
	if len(list) > 1 {
		count = fmt.Sprintf("%d questions are", len(list))
	}
	text := "paddock: " + count + " waiting (paddock watch)\n" + Table(shown)
	if len(list) > lines {
		text += fmt.Sprintf("  and %d more: `paddock questions` lists them\n", len(list)-lines)
	}
	var settings []string
	for _, q := range shown {
		if line := printable.Text(setting(q)); line != "" && !slices.Contains(settings, line) {
			settings = append(settings, line)
		}
	}
	if len(settings) > 0 {
		text += "  or add to the policy: " + strings.Join(settings, "; ") + "\n"
	}
	return text
}
