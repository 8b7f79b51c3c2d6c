package history

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire/journal"
)

const (
	// RouteCheckpoint is on the socket inside a sandbox. Its body is the label.
	RouteCheckpoint = "/v1/checkpoint"

	maxLabel = 60
)

// Checkpoint is a moment of a run to come back to.
type Checkpoint struct {
	// Number counts from 1. The run's start is 0.
	Number int
	Label  string
	Time   time.Time
	// By is "prompt", "person" or "undo".
	By string

	// at is its place in the log, and to that of the checkpoint that an undo went back to.
	at, to int64
	// finished and whole are for an undo: it came to its end, and it left nothing of what it was to take back.
	finished, whole bool
	// overtaken says that the sandbox has changed something since.
	overtaken bool
}

// Label is the first words of a text, on one line.
func Label(text string) string {
	label := ""
	for word := range strings.FieldsSeq(strings.ToValidUTF8(text, "?")) {
		if label != "" {
			word = " " + word
		}
		if utf8.RuneCountInString(label+word) > maxLabel {
			if label == "" {
				label = string([]rune(word)[:maxLabel])
			}
			return label + "…"
		}
		label += word
	}
	return label
}

// Checkpoints lists a run's, oldest first.
func (r *Run) Checkpoints() (list []Checkpoint, err error) {
	err = journal.Scan(r.Dir, func(record *journal.Record) error {
		last := &Checkpoint{}
		if len(list) > 0 {
			last = &list[len(list)-1]
		}
		switch {
		case record.Kind == journal.Checkpoint:
			c := Checkpoint{Number: len(list) + 1, Label: record.Path, Time: time.Unix(0, record.Time), By: "prompt", at: record.At, to: record.Ref}
			if record.Has(journal.OfUndo) {
				c.By = "undo"
			} else if record.Has(journal.ByPerson) {
				c.By = "person"
			}
			list = append(list, c)
		case record.Kind == journal.End && record.Has(journal.ByPerson):
			last.finished, last.whole = true, last.whole || record.Has(journal.Whole)
		case record.Kind.Changes() && !record.Has(journal.ByPerson):
			last.overtaken = true
		}
		return nil
	})
	return list, err
}

func (r *Run) beginning() Checkpoint { return Checkpoint{Label: "start", Time: r.Started} }

// find takes a number, "last", a label or the start of one. The person's labels come before the
// prompts', which the sandbox can choose.
func (r *Run) find(list []Checkpoint, name string) (Checkpoint, error) {
	number, err := strconv.Atoi(name)
	switch {
	case name == "" || name == "0":
		return r.beginning(), nil
	case err == nil && number > 0 && number <= len(list):
		return list[number-1], nil
	}
	label := Label(name)
	for i, matches := range []func(Checkpoint) bool{
		func(c Checkpoint) bool { return c.By == "person" && c.Label == label },
		func(c Checkpoint) bool { return c.By != "undo" && name == "last" },
		func(c Checkpoint) bool { return c.By != "undo" && c.Label == label },
		func(c Checkpoint) bool {
			return c.By != "undo" && err != nil && label != "" && strings.HasPrefix(strings.ToLower(c.Label), strings.ToLower(label))
		},
	} {
		var numbers []string
		var found Checkpoint
		for _, c := range list {
			if matches(c) {
				found, numbers = c, append(numbers, strconv.Itoa(c.Number))
			}
		}
		if len(numbers) == 1 || len(numbers) > 1 && i < 2 {
			return found, nil
		}
		if len(numbers) > 1 {
			return Checkpoint{}, fmt.Errorf("\"%s\" could be checkpoint %s; give the number, which `paddock log %s` lists",
				printable.Text(name), strings.Join(numbers[:min(len(numbers), 10)], " or "), r.Name)
		}
	}
	return Checkpoint{}, fmt.Errorf("the run %s has no checkpoint \"%s\"; `paddock log %s` lists them", r.Name, printable.Text(name), r.Name)
}

// Mark adds a checkpoint to a live run.
func (r *Run) Mark(ctx context.Context, label string, byPerson bool) error {
	if err := r.undoable(); err != nil {
		return err
	}
	h, err := r.hold(ctx)
	if errors.Is(err, errEnded) {
		return fmt.Errorf("the run %s has ended, and a checkpoint marks a moment in a live one; `paddock ps` lists those", r.Name)
	}
	if err != nil {
		return err
	}
	defer h.release()
	if err := h.afresh(); err != nil {
		return err
	}
	w, dir, err := r.writer(byPerson)
	if err != nil {
		return err
	}
	defer dir.Close()
	defer w.Close()
	return w.Append(&journal.Record{Kind: journal.Checkpoint, Path: Label(label)})
}

// undoable says why a run cannot be taken back, if it cannot.
func (r *Run) undoable() error {
	switch r.Keeps {
	case Nothing:
		return fmt.Errorf("the run %s has no journal, because this host has no write broker; `paddock doctor` says why", r.Name)
	case Paths:
		return fmt.Errorf("the run %s was started with --no-undo, so nothing of what it replaced was kept", r.Name)
	}
	return nil
}
