package denial

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/pathjson"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

const (
	// Past freeEntries, a refusal is listed only if its rule has few entries so far,
	// so that a flood under one rule cannot hide the first refusals under another.
	freeEntries    = 1000
	entriesPerRule = 50
	maxEntries     = 2000
	// A sandbox can make up the hook's rules, so those refusals have a bound of their own.
	maxHookEntries = 100
	// The hook's log is two files of this size: the one being written, and the one before.
	maxHookBytes = 2 << 20
	saveDelay    = 200 * time.Millisecond
)

// Log is the record of one run. Its methods may be called concurrently.
type Log struct {
	dir, run string
	started  time.Time

	mu      sync.Mutex
	index   map[entryKey]int
	perRule map[entryKey]int
	entries []Entry
	byHook  int // of the entries
	omitted int64
	pending *time.Timer
	closed  bool

	// disk is apart from mu so that a slow disk never holds up the broker.
	disk        sync.Mutex
	lock        *os.File
	hooks       *os.File
	hookBytes   int
	hookCount   int64
	diskFailure error
}

type entryKey struct{ op, target, rule string }

// Open starts the log of a run. It touches the disk only to say which run is the latest.
func Open(logsDir, runID string) *Log {
	l := &Log{dir: logsDir, run: runID, started: time.Now().UTC()}
	markLatest(logsDir, l.folderName())
	return l
}

func (l *Log) folderName() string { return l.started.Format(folderTime) + "-" + l.run }

// Add records a refusal.
func (l *Log) Add(e Event) {
	key := entryKey{clip(e.Op), clip(e.Target), clip(e.Decision.Rule)}
	kind := entryKey{op: key.op, rule: key.rule}
	count := max(e.Count, 1)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return
	}
	if l.index == nil {
		l.index, l.perRule = map[entryKey]int{}, map[entryKey]int{}
	}
	at, known := l.index[key]
	switch {
	case known:
		l.entries[at].Count += count
		// The latest, since a proposal replaces the one before it.
		if remedy := e.Decision.Remedy; remedy != "" {
			l.entries[at].Remedy = clip(remedy)
		}
	case len(l.entries) >= maxEntries || len(l.entries) >= freeEntries && l.perRule[kind] >= entriesPerRule,
		key.op == hookOp && l.byHook >= maxHookEntries:
		l.omitted += count
	default:
		if key.op == hookOp {
			l.byHook++
		}
		l.index[key] = len(l.entries)
		l.perRule[kind]++
		l.entries = append(l.entries, Entry{
			Op: key.op, Target: key.target, Rule: key.rule, Protected: e.Decision.Protected,
			Remedy: clip(e.Decision.Remedy), Count: count, First: time.Now().UTC(),
		})
	}
	if l.pending == nil {
		l.pending = time.AfterFunc(saveDelay, l.save)
	}
}

// Denied is Add in the form that the broker and the proxy call.
func (l *Log) Denied(op, target string, d policy.Decision) {
	l.Add(Event{Op: op, Target: target, Decision: d})
}

// Entries lists the refusals in the order in which they first happened.
func (l *Log) Entries() []Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.entries)
}

// Omitted counts the refusals for which Entries had no room.
func (l *Log) Omitted() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.omitted
}

func (l *Log) save() {
	l.disk.Lock()
	defer l.disk.Unlock()
	l.mu.Lock()
	due := l.pending != nil
	l.pending = nil
	stored := storedDenials{Version: version, Denials: slices.Clone(l.entries), Omitted: l.omitted}
	l.mu.Unlock()
	if !due {
		return
	}
	data, err := pathjson.Marshal(stored)
	if err == nil {
		err = l.makeFolder()
	}
	if err == nil {
		err = state.WriteFile(l.path(denialsFile), data, 0o600)
	}
	l.note(err)
}

// Hook records a decision of the hook. The newest ones are kept. A refusal is also a denial.
func (l *Log) Hook(h HookEvent) {
	if h.Action == policy.Deny {
		l.Add(h.refusal())
	}
	l.disk.Lock()
	defer l.disk.Unlock()
	l.mu.Lock()
	closed := l.closed
	l.mu.Unlock()
	if closed {
		return
	}
	h.Time = time.Now().UTC()
	l.hookCount++
	line, err := pathjson.Marshal(storedHook{Version: version, Number: l.hookCount, HookEvent: Clipped(h)})
	if err == nil && (l.hooks == nil || l.hookBytes+len(line) >= maxHookBytes) {
		err = l.startHookFile()
	}
	if err == nil {
		l.hookBytes += len(line) + 1
		_, err = l.hooks.Write(append(line, '\n'))
	}
	l.note(err)
}

func (l *Log) startHookFile() (err error) {
	if err := l.makeFolder(); err != nil {
		return err
	}
	if l.hooks != nil {
		l.note(errors.Join(l.hooks.Close(), os.Rename(l.path(hooksFile), l.path(olderHooksFile))))
	}
	l.hookBytes = 0
	l.hooks, err = os.OpenFile(l.path(hooksFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	return err
}

func (l *Log) path(name string) string { return filepath.Join(l.dir, l.folderName(), name) }

// makeFolder holds a lock on the run's folder, which keeps it from being pruned.
func (l *Log) makeFolder() error {
	if l.lock != nil {
		return nil
	}
	if err := os.MkdirAll(l.path(""), 0o700); err != nil {
		return err
	}
	folder, err := os.Open(l.path(""))
	if err != nil {
		return err
	}
	l.lock = folder
	err = unix.Flock(int(folder.Fd()), unix.LOCK_SH)
	prune(l.dir)
	return err
}

func (l *Log) note(err error) {
	if l.diskFailure == nil {
		l.diskFailure = err
	}
}

// Close writes what is pending, and returns the first failure to write. Entries still works afterwards.
func (l *Log) Close() error {
	l.mu.Lock()
	l.closed = true
	if l.pending != nil {
		l.pending.Stop()
	}
	l.mu.Unlock()
	l.save()
	l.disk.Lock()
	defer l.disk.Unlock()
	for _, file := range []**os.File{&l.hooks, &l.lock} {
		if *file != nil {
			l.note((*file).Close())
			*file = nil
		}
	}
	return l.diskFailure
}
