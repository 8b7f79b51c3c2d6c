package denial

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/pathjson"
	"github.com/paddock-sandbox/paddock/policy"
)

// A run that logged anything has a folder named TIME-RUN, so names sort by age.
const (
	version        = 1
	folderTime     = "20060102T150405.000000000"
	denialsFile    = "denials.json"
	hooksFile      = "hooks.jsonl"
	olderHooksFile = "hooks.1.jsonl"
	latestFile     = "latest"
	keptRuns       = 30
)

type storedDenials struct {
	Version int     `json:"version"`
	Denials []Entry `json:"denials"`
	Omitted int64   `json:"omitted"`
}

type storedHook struct {
	Version int   `json:"version"`
	Number  int64 `json:"number"`
	HookEvent
}

// Record is a run's log as read back.
type Record struct {
	Version      int         `json:"version"`
	Project      string      `json:"project"`
	Run          string      `json:"run"`
	Started      time.Time   `json:"started"`
	Denials      []Entry     `json:"denials"`
	Omitted      int64       `json:"omitted"`
	Hooks        []HookEvent `json:"hooks"`
	HooksOmitted int64       `json:"hooks_omitted"`
	Answers      []Answer    `json:"answers,omitempty"`
}

// markLatest keeps `paddock log` from showing an older run's refusals after a clean
// run. One write in place, padded to one size, is the cheapest record there is.
func markLatest(dir, folder string) {
	open := func() (int, error) {
		return unix.Open(filepath.Join(dir, latestFile), unix.O_WRONLY|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	}
	fd, err := open()
	if errors.Is(err, unix.ENOENT) && os.MkdirAll(dir, 0o700) == nil {
		fd, err = open()
	}
	if err == nil {
		_, _ = unix.Write(fd, fmt.Appendf(nil, "%-255s\n", folder))
		unix.Close(fd)
	}
}

func parseFolder(name string) (Record, bool) {
	stamp, run, _ := strings.Cut(name, "-")
	started, err := time.Parse(folderTime, stamp)
	return Record{Version: version, Run: run, Started: started, Denials: []Entry{}, Hooks: []HookEvent{}}, err == nil
}

// folders lists the runs that logged anything, newest first.
func folders(dir string) []string {
	entries, _ := os.ReadDir(dir)
	var names []string
	for _, entry := range slices.Backward(entries) {
		if _, ok := parseFolder(entry.Name()); ok {
			names = append(names, entry.Name())
		}
	}
	return names
}

func prune(dir string) {
	names := folders(dir)
	for _, name := range names[min(len(names), keptRuns):] {
		folder, err := os.Open(filepath.Join(dir, name))
		if err != nil {
			continue
		}
		if unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
			_ = os.RemoveAll(folder.Name())
		}
		folder.Close()
	}
}

// ErrNoRun is returned by Read when there is no such run.
var ErrNoRun = errors.New("no log")

// Read returns the log of the latest run with this name, or of the latest of all for "".
// The run may still be going.
func Read(logsDir, run string) (Record, error) {
	latest, _ := os.ReadFile(filepath.Join(logsDir, latestFile))
	names := append(folders(logsDir), strings.TrimSpace(string(latest)))
	slices.Sort(names)
	var others []string
	for _, name := range slices.Backward(slices.Compact(names)) {
		record, ok := parseFolder(name)
		switch {
		case !ok:
		case run == "" || record.Run == run:
			err := record.load(filepath.Join(logsDir, name))
			return record, err
		case !slices.Contains(others, record.Run):
			others = append(others, record.Run)
		}
	}
	if len(others) == 0 {
		return Record{}, fmt.Errorf("%w: nothing has run in this project yet", ErrNoRun)
	}
	return Record{}, fmt.Errorf("%w of a run named %q in this project; there are logs of: %s", ErrNoRun, run, strings.Join(others, ", "))
}

func (r *Record) load(dir string) error {
	if err := r.loadAnswers(dir); err != nil {
		return err
	}
	var denials storedDenials
	if err := eachLine(filepath.Join(dir, denialsFile), func(line []byte) error { return pathjson.Unmarshal(line, &denials) }); err != nil {
		return err
	}
	r.Denials, r.Omitted = append(r.Denials, denials.Denials...), denials.Omitted
	var read int64
	for _, name := range []string{olderHooksFile, hooksFile} {
		err := eachLine(filepath.Join(dir, name), func(line []byte) error {
			var hook storedHook
			// The last line of a live or killed run may be partial.
			if !bytes.HasSuffix(line, []byte("\n")) {
				return nil
			}
			if err := pathjson.Unmarshal(line, &hook); err != nil {
				return err
			}
			if !r.overrule(hook.HookEvent) {
				r.Hooks = append(r.Hooks, hook.HookEvent)
			}
			read++
			r.HooksOmitted = hook.Number - read
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// overrule puts an agent's own refusal in the place of the hook's pass of that call.
func (r *Record) overrule(refusal HookEvent) bool {
	if refusal.Rule != policy.RefusedByAgent {
		return false
	}
	for i, h := range slices.Backward(r.Hooks) {
		if h.Action != policy.Deny && h.Subagent == refusal.Subagent && h.Tool == refusal.Tool && h.Target == refusal.Target {
			r.Hooks[i] = refusal
			return true
		}
	}
	return false
}

func eachLine(path string, use func(line []byte) error) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	for line := range bytes.Lines(data) {
		var header struct{ Version int }
		if json.Unmarshal(line, &header) == nil && header.Version > version {
			return fmt.Errorf("%s has version %d, which a newer paddock wrote; upgrade paddock", path, header.Version)
		}
		if err := use(line); err != nil {
			return fmt.Errorf("%s is damaged: %w", path, err)
		}
	}
	return nil
}
