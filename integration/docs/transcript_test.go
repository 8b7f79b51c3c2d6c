//go:build integration

package docs

import (
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// step is a command of a transcript and the output shown under it.
type step struct{ command, output string }

func stepsOf(page string) (steps []step) {
	for _, block := range regexp.MustCompile("(?s)```console\n(.*?)```").FindAllStringSubmatch(page, -1) {
		for line := range strings.Lines(block[1]) {
			if command, ok := strings.CutPrefix(line, "$ "); ok {
				steps = append(steps, step{command: command})
			} else {
				steps[len(steps)-1].output += line
			}
		}
	}
	return steps
}

// matches compares whole outputs. An ellipsis stands for part of a line or, alone on one, for any lines.
func (s step) matches(output string) bool {
	pattern := regexp.MustCompile("(?m)^…\n").ReplaceAllLiteralString(regexp.QuoteMeta(s.output), `(?:.*\n)*`)
	return regexp.MustCompile(`\A` + strings.ReplaceAll(pattern, "…", ".*") + `\z`).MatchString(output)
}

func TestGettingStartedWorksAsShown(t *testing.T) {
	steps := stepsOf(files(t, ".md")["docs/getting-started.md"])
	if len(steps) == 0 {
		t.Fatal("the page shows no command")
	}
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Write("~/lib/NOTES.md", "Call init before anything else.\n")
		w.Write("package.json", "{\"name\": \"project\"}\n")
		w.Git()
		// Every paddock on the page starts as this world's does.
		w.Write("~/wrapper/paddock", "#!/bin/sh\nexec "+strings.Join(w.Argv(), " ")+" \"$@\"\n")
		for _, s := range steps {
			if got := w.Native("PATH=~/wrapper:$PATH; exec 2>&1\n" + s.command).Stdout; !s.matches(got) {
				t.Fatalf("$ %sprinted:\n%s\nbut the page shows:\n%s", s.command, got, s.output)
			}
		}
	})
}
