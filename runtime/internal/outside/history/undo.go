package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire/journal"
)

// endPatience is how long undo waits for a launcher that is finishing.
const endPatience = 30 * time.Second

var errInterrupted = errors.New("interrupted")

// Request says what to take back.
type Request struct {
	// To names a checkpoint; "" is the run's start.
	To string
	// Paths are absolute. None means all.
	Paths []string
	// Toggle lets a request for everything take back the undo before it, if that took back everything.
	Toggle bool
	// Force takes back what others have changed since, too.
	Force bool
	// Progress, if set, hears how many changes are done.
	Progress func(done, total int)
}

// Undone is what an undo did, or would do.
type Undone struct {
	// To is where it went back to.
	To Checkpoint
	// Checkpoint is the number of the one that takes this undo back, or 0 if nothing was changed.
	Checkpoint int
	// Restored and Removed count files outside git's folders. Files lists the first of them.
	Restored, Removed int
	Files             []Step
	// Repositories are the git folders that went back.
	Repositories []string
	Left         []Left
	// Steps counts all that was done, folders and git's files included.
	Steps int
}

// Step is one file that an undo restores or removes.
type Step struct {
	Path    string
	Removed bool
}

// Left is something that an undo did not take back.
type Left struct{ Path, Reason string }

// target finds the checkpoint to go back to, and the last undo if nothing has happened since.
func (r *Run) target(request Request) (to, lastUndo Checkpoint, count int, err error) {
	if err := r.undoable(); err != nil {
		return to, lastUndo, 0, err
	}
	list, err := r.Checkpoints()
	if err != nil {
		return to, lastUndo, 0, err
	}
	if last := len(list) - 1; last >= 0 && list[last].By == "undo" && !list[last].overtaken {
		lastUndo = list[last]
	}
	if request.Toggle && request.everything() {
		if lastUndo.whole {
			return lastUndo, lastUndo, len(list), nil
		}
		// An undo of an undo that was interrupted goes on in the same direction.
		if i := slices.IndexFunc(list, func(c Checkpoint) bool { return c.at == lastUndo.to }); i >= 0 && list[i].whole && !lastUndo.finished {
			return list[i], lastUndo, len(list), nil
		}
	}
	to, err = r.find(list, request.To)
	return to, lastUndo, len(list), err
}

func (q Request) everything() bool { return q.To == "" && len(q.Paths) == 0 }

// Preview says what Undo would do. It changes nothing in the tree.
func (r *Run) Preview(ctx context.Context, host Host, request Request) (Undone, error) {
	to, _, _, err := r.target(request)
	if err == nil {
		err = r.prepare(ctx)
	}
	if err != nil {
		return Undone{}, err
	}
	m := newModel(r, to)
	m.overrule = request.Force
	v, err := look(m, &tree{})
	defer v.close()
	if err != nil {
		return Undone{}, err
	}
	p, err := newPlan(v, host, request)
	if err != nil {
		return Undone{}, err
	}
	return p.outcome(to), p.refuseWriters(request)
}

// prepare brings the journal up to date for a reader.
func (r *Run) prepare(ctx context.Context) error {
	if r.Live() {
		return r.Settle(ctx)
	}
	return r.Seal(time.Time{})
}

// Undo takes a run back, or part of it. An error means that it stopped early, and it can be run again.
func (r *Run) Undo(ctx context.Context, host Host, request Request) (undone Undone, err error) {
	release, live, err := r.takeOver(ctx)
	if err != nil {
		return undone, err
	}
	defer release()
	if live && request.To == "" {
		return undone, r.stillRunning()
	}
	if err := r.seal(r.lastWrite().Add(killSlack), live); err != nil {
		return undone, err
	}
	to, lastUndo, count, err := r.target(request)
	if err != nil {
		return undone, err
	}
	writer, dir, err := r.writer(true)
	if err != nil {
		return undone, err
	}
	defer dir.Close()
	defer writer.Close()

	m := newModel(r, to)
	m.overrule = request.Force
	work := &restorer{plan: &plan{view: &view{model: m}}, writer: writer, unlocked: map[*slot]uint32{}, made: map[*slot]bool{}, progress: request.Progress}
	// An undo that goes on after an interruption is still one undo, and is taken back as one.
	resumes, number := lastUndo.Number > 0 && !lastUndo.finished && lastUndo.to == to.at, 0
	mark := sync.OnceValue(func() error {
		if number = count; resumes {
			return nil
		}
		number++
		return writer.Append(&journal.Record{Kind: journal.Checkpoint, Flags: journal.OfUndo, Path: request.label(to), Ref: to.at})
	})
	work.begin = func() error {
		if ctx.Err() != nil {
			return errInterrupted
		}
		return mark()
	}
	v, err := look(m, &tree{unlock: work.unlock, unlocked: work.unlocked})
	defer v.close()
	if err != nil {
		return undone, err
	}
	if work.plan, err = newPlan(v, host, request); err != nil {
		return undone, err
	}
	if err = work.refuseWriters(request); err != nil {
		work.steps = nil // but the folders that were opened to look are closed again
	} else if lastUndo.Number > 0 && !lastUndo.finished {
		work.removeDrafts()
	}
	if failure := work.carryOut(); failure != nil {
		err = fmt.Errorf("the undo stopped at %w.\n  Nothing is lost, and running it again finishes it", failure)
	}
	undone = work.outcome(to)
	if err == nil && (number > 0 || resumes) {
		var flags journal.Flags
		if request.everything() && len(undone.Left) == 0 {
			flags = journal.Whole
		}
		err = cmp.Or(mark(), writer.End(flags))
	}
	undone.Checkpoint = number
	return undone, err
}

func (q Request) label(to Checkpoint) string {
	label := "before undo"
	if to.Number > 0 {
		label += " --to " + strconv.Itoa(to.Number)
	}
	for _, path := range q.Paths {
		label += " " + filepath.Base(path)
	}
	return Label(label)
}

// takeOver makes the caller the journal's writer. It keeps new runs of the project from starting,
// and a live run from changing anything.
func (r *Run) takeOver(ctx context.Context) (release func(), live bool, err error) {
	for deadline := time.Now().Add(endPatience); ; time.Sleep(20 * time.Millisecond) {
		turn, err := lockFolder(filepath.Dir(r.Dir), unix.LOCK_EX)
		if err != nil {
			return nil, false, err
		}
		if !r.Live() {
			return func() { turn.Close() }, false, nil
		}
		h, err := r.hold(ctx)
		if err == nil {
			if err = h.afresh(); err == nil {
				return func() { h.release(); turn.Close() }, true, nil
			}
			h.release()
		}
		// Its init has gone, and its launcher is running the gate.
		if turn.Close(); ctx.Err() != nil || !errors.Is(err, errEnded) {
			return nil, false, cmp.Or(ctx.Err(), err)
		}
		if time.Now().After(deadline) {
			return nil, false, r.stillRunning()
		}
	}
}

func (r *Run) stillRunning() error {
	return fmt.Errorf("the run %s is still going, so nothing was undone.\n  End it with `paddock stop %s`, or go back to a checkpoint while it runs with `paddock undo --to N`; `paddock log` lists them", r.Name, r.Name)
}

// refuseWriters fails while another sandbox could change what the plan is about to.
func (p *plan) refuseWriters(request Request) error {
	writers, err := p.host.Writers()
	for _, w := range writers {
		if w.Name == p.run.Name && w.Started.Equal(p.run.Started) {
			if request.To == "" && p.run.Live() {
				return p.run.stillRunning()
			}
			continue
		}
		if i := slices.IndexFunc(p.steps, func(s *slot) bool { return w.CanWrite(s.path()) }); i >= 0 {
			return fmt.Errorf("the sandbox %s is running and can write %s, so nothing was undone.\n  Wait until it ends, or end it with `paddock stop %s`",
				w.Name, p.run.shown(p.steps[i]), w.Name)
		}
	}
	return err
}

func (r *Run) shown(s *slot) string { return printable.Text(r.short(s.path())) }

func (p *plan) outcome(to Checkpoint) Undone {
	undone := Undone{To: to}
	moved := map[*repository]bool{}
	for _, s := range p.steps {
		if p.left[s] != "" {
			continue
		}
		undone.Steps++
		if r := p.repositoryOf(s); r != nil {
			moved[r] = true
			continue
		}
		if p.minor[s] {
			continue
		}
		if len(undone.Files) < maxListed {
			undone.Files = append(undone.Files, Step{Path: p.run.short(s.path()), Removed: s.base == nil})
		}
		if s.base == nil {
			undone.Removed++
		} else {
			undone.Restored++
		}
	}
	for _, r := range p.repositories {
		if path := p.run.short(r.slot.path()); r.stays() {
			undone.Left = append(undone.Left, Left{path, "git's state goes back only as a whole, and " + r.obstacle})
		} else if moved[r] {
			undone.Repositories = append(undone.Repositories, path)
		}
	}
	// A folder that stays for the sake of what is named in it needs no line of its own.
	explained := map[*slot]bool{}
	for s := range p.left {
		for way := s.parent; way != nil; way = way.parent {
			explained[way] = true
		}
	}
	for s, reason := range p.left {
		if !p.repositoryOf(s).stays() && (reason != holdsMore || !explained[s]) {
			undone.Left = append(undone.Left, Left{p.run.short(s.path()), reason})
		}
	}
	for _, s := range p.partly {
		if p.left[s] == "" {
			undone.Left = append(undone.Left, Left{p.run.short(s.path()), changedAmid})
		}
	}
	slices.SortFunc(undone.Left, func(a, b Left) int { return cmp.Compare(a.Path, b.Path) })
	return undone
}
