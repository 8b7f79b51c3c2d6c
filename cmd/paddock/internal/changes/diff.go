// Package changes shows what a run changed, and what an undo did.
package changes

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

// The colours are git's.
const (
	bold   = "1"
	red    = "31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

// Style says how a diff is shown.
type Style struct{ Stat, Colour bool }

func (s Style) paint(colour, text string) string {
	if !s.Colour || text == "" {
		return text
	}
	return "\x1b[" + colour + "m" + text + "\x1b[m"
}

// Diff writes the commits and branches, and then the files.
func Diff(to io.Writer, c sandbox.Changes, style Style) error {
	out := bufio.NewWriter(to)
	style.repositories(out, c)
	width := 0
	for _, f := range c.Files {
		width = max(width, min(len(name(f)), 60))
	}
	for _, f := range c.Files {
		if style.Stat || f.Status == "ignored" {
			fmt.Fprintf(out, " %-*s | %s\n", width, name(f), style.stat(f))
		} else {
			style.patch(out, f)
		}
	}
	if style.Stat && c.Summary != "" {
		fmt.Fprintf(out, " %s\n", c.Summary)
	}
	return out.Flush()
}

func name(f sandbox.FileChange) string {
	if f.From != "" {
		return printable.Text(f.From + " => " + f.Path)
	}
	return printable.Text(f.Path)
}

func (s Style) stat(f sandbox.FileChange) string {
	words := []string{f.Status}
	switch {
	case f.Status == "ignored":
		words = []string{count(f.Files, "file"), "changed, ignored by git"}
	case f.Binary:
		words = append(words, "(binary)")
	case f.Insertions+f.Deletions > 0:
		words = append(words, s.paint(green, fmt.Sprintf("+%d", f.Insertions)), s.paint(red, fmt.Sprintf("-%d", f.Deletions)))
	}
	if f.OldMode != 0 && f.NewMode != 0 && f.OldMode != f.NewMode {
		words = append(words, fmt.Sprintf("(mode %o => %o)", f.OldMode, f.NewMode))
	}
	if f.NotKept {
		words = append(words, s.paint(yellow, "(not kept)"))
	}
	if f.ChangedSince {
		words = append(words, s.paint(yellow, "(changed afterwards)"))
	}
	return strings.Join(words, " ")
}

func (s Style) patch(out io.Writer, f sandbox.FileChange) {
	inHunks := false
	for line := range strings.Lines(f.Patch) {
		line = strings.TrimSuffix(line, "\n")
		switch {
		case strings.HasPrefix(line, "@@"):
			line, inHunks = s.paint(cyan, line), true
		case !inHunks || strings.HasPrefix(line, "diff "):
			line, inHunks = s.paint(bold, line), false
		case strings.HasPrefix(line, "+"):
			line = s.paint(green, line)
		case strings.HasPrefix(line, "-"):
			line = s.paint(red, line)
		}
		fmt.Fprintln(out, line)
	}
}

func (s Style) repositories(out io.Writer, c sandbox.Changes) {
	told := map[string]bool{}
	for _, ref := range c.Refs {
		told[ref.Repository] = true
		fmt.Fprintln(out, s.paint(yellow, printable.Text(refLine(ref))))
		for _, commit := range ref.Commits {
			fmt.Fprintf(out, "  %s %s\n", s.paint(yellow, short(commit.ID)), printable.Text(commit.Subject))
		}
		if more := ref.Made - len(ref.Commits); more > 0 {
			fmt.Fprintf(out, "  and %d more\n", more)
		}
	}
	for _, repository := range c.Repositories {
		if !told[repository] {
			fmt.Fprintln(out, s.paint(yellow, printable.Text(repository)+": the index, objects or settings changed, and no branch"))
		}
	}
}

func refLine(ref sandbox.RefChange) string {
	line := strings.NewReplacer("refs/heads/", "branch ", "refs/tags/", "tag ").Replace(ref.Name)
	if ref.Repository != ".git" {
		line += " in " + ref.Repository
	}
	switch {
	case ref.After == "":
		return line + ": deleted, was " + short(ref.Before)
	case ref.Before == "":
		line += ": created at " + short(ref.After)
	default:
		line += ": " + short(ref.Before) + " -> " + short(ref.After)
	}
	if ref.Made > 0 {
		line += ", " + count(ref.Made, "commit") + " made"
	}
	if ref.Dropped > 0 {
		line += ", " + count(ref.Dropped, "commit") + " dropped"
	}
	return line
}

// short shortens a commit's id, or the name of the branch that HEAD is on.
func short(value string) string {
	if target, symbolic := strings.CutPrefix(value, "ref: "); symbolic {
		return cmp.Or(strings.TrimPrefix(target, "refs/heads/"), target)
	}
	return value[:min(len(value), 10)]
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
