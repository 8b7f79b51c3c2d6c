package launch

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/history"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

const (
	// maxNotKeptLines bounds what a run is told at once. The account has the rest.
	maxNotKeptLines      = 10
	maxPromptCheckpoints = 2000
)

func init() { route(insiders, "POST "+history.RouteCheckpoint, (*Run).serveCheckpoint) }

// journalSetup is what init needs to write the journal.
type journalSetup struct {
	run *history.Run
	// life is the locked folder, and files the listener for holds and the host's root.
	life  *os.File
	files []*os.File
	// whole says that the writer lived to end the journal.
	whole, closed bool
	prompts       atomic.Int64
}

// openJournal gives the run its folder in the project's history.
func (r *Run) openJournal(context.Context) error {
	if !r.Plan().Host.Broker {
		r.warnings = append(r.warnings, "there is no undo on this host: the journal needs the write broker")
	}
	notKept := 0
	r.onEvents(func(events *wire.Events) {
		for _, path := range events.NotKept {
			if notKept++; notKept <= maxNotKeptLines {
				r.say("not kept, so undo cannot bring it back: %s (too large to copy, or unreadable)", printable.Text(path))
			}
		}
	})
	r.whileInitBuilds(func() error {
		if err := r.createJournal(); err != nil {
			return fmt.Errorf("cannot keep this run's journal: %w\n  Free some space, or set XDG_STATE_HOME to a folder that you can write", err)
		}
		return nil
	})
	return nil
}

func (r *Run) createJournal() error {
	s, plan := r.draft.Site, r.Plan()
	start := history.Start{
		Name: r.draft.Name, Project: s.Project.Root, Role: plan.Role, Program: strings.Join(s.Config.Command[:min(len(s.Config.Command), 1)], ""),
		Started: r.started, Keeps: history.Nothing, GitDirs: plan.GitDirs, Caller: r.part.caller,
	}
	if plan.Host.Broker {
		start.Keeps, start.Socket = history.Everything, filepath.Join(s.Dirs.RunDir(r.draft.Name), "journal.sock")
		if s.Config.NoUndo {
			start.Keeps = history.Paths
		}
	}
	run, life, err := history.Create(s.Project.Runs(), start)
	if err != nil {
		return err
	}
	r.journal.run = run
	r.onRelease(func() error {
		defer life.Close()
		wire.CloseAll(r.journal.files)
		if !r.journal.closed {
			return run.Discard() // the launch failed
		}
		return nil
	})
	if !plan.Host.Broker {
		return nil
	}
	listener, err := control.ListenFile(start.Socket)
	if err != nil {
		return err
	}
	root, err := os.OpenFile("/", unix.O_PATH, 0)
	r.journal.life, r.journal.files = life, []*os.File{listener, root}
	return err
}

// startJournal comes before anything can be run, so that no change misses the journal.
func (r *Run) startJournal(context.Context) error {
	r.onEnd(func(outcome *Outcome) {
		r.journal.whole = r.client.Closing() != nil
		r.closeJournal(outcome)
	})
	r.onLastLines(r.aboutUndo)
	files := r.journal.files
	if r.journal.files = nil; files == nil {
		return nil
	}
	defer wire.CloseAll(files)
	return r.client.StartJournal(wire.Journal{PathsOnly: r.journal.run.Keeps == history.Paths}, append(files, r.journal.life)...)
}

// serveCheckpoint marks a prompt. The agent's hook asks for it, but so can anything inside.
func (r *Run) serveCheckpoint(w http.ResponseWriter, request *http.Request) {
	var label string
	if !control.Read(w, request, &label) {
		return
	}
	var err error
	switch count := r.journal.prompts.Add(1); {
	case r.journal.run == nil || r.journal.run.Keeps != history.Everything:
	case count > maxPromptCheckpoints:
		err = fmt.Errorf("this run has had its %d checkpoints; `paddock checkpoint` on the host makes more", maxPromptCheckpoints)
	default:
		err = r.journal.run.Mark(request.Context(), label, false)
	}
	if err != nil {
		control.Fail(w, http.StatusConflict, err)
		return
	}
	control.Answer(w, struct{}{})
}
