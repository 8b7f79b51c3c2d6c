package changes

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

const listedFiles = 40

// Preview says what an undo would do.
func Preview(u sandbox.Undone) string {
	if u.Steps == 0 {
		return Outcome(u)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "This takes back %s:\n", subject(u))
	for _, f := range u.Files[:min(len(u.Files), listedFiles)] {
		verb := "restore"
		if f.Removed {
			verb = "remove"
		}
		fmt.Fprintf(&text, "  %-7s  %s\n", verb, printable.Text(f.Path))
	}
	if more := u.Restored + u.Removed - listedFiles; more > 0 {
		fmt.Fprintf(&text, "  and %d more, which `paddock diff --stat` lists\n", more)
	}
	for _, repository := range u.Repositories {
		fmt.Fprintf(&text, "  restore  %s, with its branches and index\n", printable.Text(repository))
	}
	return text.String() + left(u)
}

// Outcome says what an undo did.
func Outcome(u sandbox.Undone) string {
	var parts []string
	if u.Restored > 0 {
		parts = append(parts, count(u.Restored, "file")+" restored")
	}
	if u.Removed > 0 {
		parts = append(parts, count(u.Removed, "file")+" removed")
	}
	if len(u.Repositories) > 0 {
		parts = append(parts, "git's state restored")
	}
	if len(parts) == 0 {
		parts = append(parts, "folders restored")
	}
	text := "nothing was taken back of " + subject(u) + "\n"
	if u.Steps > 0 {
		text = fmt.Sprintf("took back %s: %s\n  `paddock undo --run %s --to %d` takes back this undo\n", subject(u), strings.Join(parts, ", "), u.Run, u.Checkpoint)
	} else if len(u.Left) == 0 {
		text = "there is nothing to take back of " + subject(u) + "\n"
	}
	for _, other := range u.Others[:min(len(u.Others), listedFiles)] {
		text += fmt.Sprintf("  what %s changed stays; `paddock undo --run %[1]s` takes that back\n", other)
	}
	return text + left(u)
}

func subject(u sandbox.Undone) string {
	switch {
	case u.To.By == "undo":
		return fmt.Sprintf("the undo of the run %s (checkpoint %d)", u.Run, u.To.Number)
	case u.To.Number > 0:
		return fmt.Sprintf("the run %s since checkpoint %d, \"%s\"", u.Run, u.To.Number, printable.Text(u.To.Label))
	}
	return "the run " + u.Run
}

func left(u sandbox.Undone) string {
	if len(u.Left) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString("left as it is (--force takes back others' changes too, and keeps them for the next undo):\n")
	for _, f := range u.Left {
		fmt.Fprintf(&text, "  %s: %s\n", printable.Text(f.Path), printable.Text(f.Reason))
	}
	return text.String()
}

// Confirm asks the person, and takes only a yes for one.
func Confirm(ctx context.Context, in io.Reader, out io.Writer) bool {
	fmt.Fprint(out, "Go ahead? [y/N] ")
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(in).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case word := <-answer:
		return word == "y" || word == "yes"
	case <-ctx.Done():
		return false
	}
}

// Progress returns a function that tells how far long work has come. On a terminal it keeps to one line.
func Progress(out io.Writer, terminal bool) func(done, total int) {
	every, end := 5*time.Second, "\n"
	if terminal {
		every, end = 200*time.Millisecond, "\r"
	}
	last, shown := time.Now(), false
	return func(done, total int) {
		switch {
		case done == total && shown && terminal:
			fmt.Fprint(out, "\x1b[K")
		case done < total && time.Since(last) > every:
			fmt.Fprintf(out, "paddock: taken back %d of %d changes%s", done, total, end)
			last, shown = time.Now(), true
		}
	}
}
