package state

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/pathjson"
	"github.com/paddock-sandbox/paddock/internal/proctree"
	"github.com/paddock-sandbox/paddock/internal/remove"
)

const (
	liveVersion = 1
	liveSuffix  = ".json"
	maxName     = 48
)

// Record describes a live sandbox.
type Record struct {
	Version int       `json:"version"`
	Name    string    `json:"name"`
	PID     int       `json:"pid"`
	Project string    `json:"project"`
	Role    string    `json:"role"`
	Program string    `json:"program"`
	Started time.Time `json:"started"`
	// Team maps each role of its policy to the agent that plays it.
	Team map[string]string `json:"team,omitempty"`
	// Temp is a folder on the host to remove with the entry.
	Temp string `json:"temp,omitempty"`
}

// Entry is a claimed name. It is live for as long as its launcher holds the lock.
type Entry struct {
	dir  string
	file *os.File
}

// CheckName accepts the names that are safe as a file, host and cgroup name.
func CheckName(name string) error {
	if name == "" || len(name) > maxName || name[0] == '.' || name[0] == '-' ||
		strings.ContainsFunc(name, func(r rune) bool { return !plainRune(r) }) {
		return fmt.Errorf("%q cannot name a sandbox; use up to %d letters, digits, '.', '_' and '-', not starting with '.' or '-'", name, maxName)
	}
	return nil
}

// RunDir is the runtime folder of the sandbox with this name.
func (d Dirs) RunDir(name string) string { return filepath.Join(d.Runtime, name+".d") }

// TerminalSocket is where a terminal attaches to the detached sandbox with this name.
func (d Dirs) TerminalSocket(name string) string { return filepath.Join(d.Runtime, name+".terminal") }

func (d Dirs) liveFile(name string) string { return filepath.Join(d.Runtime, name+liveSuffix) }

// Claim registers a live sandbox and makes its runtime folder.
func (d Dirs) Claim(record Record) (*Entry, error) {
	var entry *Entry
	var err error
	// A listing holds a dead entry's lock for the moment that it takes to remove it.
	for range 10 {
		if entry, err = d.take(record.Name); !errors.Is(err, errBusy) {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	if errors.Is(err, errBusy) {
		return nil, fmt.Errorf("a sandbox named %q is running; choose another --name, or `paddock stop %s`", record.Name, record.Name)
	}
	if err != nil {
		return nil, err
	}
	record.Version = liveVersion
	content, err := pathjson.Marshal(record)
	if err == nil {
		err = entry.clear()
	}
	if err == nil {
		err = entry.empty()
	}
	if err == nil {
		_, err = entry.file.WriteAt(content, 0)
	}
	if err == nil {
		err = os.Mkdir(entry.dir, 0o700)
	}
	if err != nil {
		return nil, errors.Join(err, entry.Release())
	}
	return entry, nil
}

func (d Dirs) take(name string) (*Entry, error) {
	file, err := lock(d.liveFile(name), unix.LOCK_EX|unix.LOCK_NB)
	if err != nil {
		return nil, err
	}
	return &Entry{dir: d.RunDir(name), file: file}, nil
}

// clear removes what the name's last holder left.
func (e *Entry) clear() error {
	content, err := os.ReadFile(e.file.Name())
	if err != nil {
		return err
	}
	var record Record
	_ = pathjson.Unmarshal(content, &record) // a record that is cut short started nothing
	proctree.KillAbandoned(record.PID)
	if record.Temp != "" && ownedFolder(record.Temp) {
		err = remove.Tree(record.Temp)
	}
	return errors.Join(err, remove.Tree(e.dir))
}

// empty truncates only if it must: ext4 flushes a file that was truncated and rewritten.
func (e *Entry) empty() error {
	if info, err := e.file.Stat(); err != nil || info.Size() == 0 {
		return err
	}
	return e.file.Truncate(0)
}

// Release removes the entry and the run's folders.
func (e *Entry) Release() error {
	return errors.Join(e.clear(), os.Remove(e.file.Name()), e.file.Close())
}

// Live lists the running sandboxes, and removes what crashed launchers left.
func (d Dirs) Live() ([]Record, error) {
	entries, err := os.ReadDir(d.Runtime)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var records []Record
	for _, file := range entries {
		name, ok := strings.CutSuffix(file.Name(), liveSuffix)
		if !ok {
			continue
		}
		entry, err := d.take(name)
		if err == nil {
			_ = entry.Release()
			continue
		}
		if !errors.Is(err, errBusy) {
			return nil, err
		}
		record, ok := d.read(name)
		if record.Version > liveVersion {
			return nil, fmt.Errorf("a newer paddock runs the sandbox %q (its record has version %d); upgrade paddock, or wait until it ends", name, record.Version)
		}
		if ok {
			records = append(records, record)
		}
	}
	return records, nil
}

// read fails for an entry that is just starting or ending.
func (d Dirs) read(name string) (record Record, ok bool) {
	content, err := os.ReadFile(d.liveFile(name))
	ok = err == nil && pathjson.Unmarshal(content, &record) == nil
	return record, ok
}

// Running reports whether the sandbox that took this name at this time is still live.
func (d Dirs) Running(name string, started time.Time) bool {
	entry, err := d.take(name)
	if err == nil {
		_ = entry.Release()
		return false
	}
	record, ok := d.read(name)
	return errors.Is(err, errBusy) && (!ok || record.Started.Equal(started))
}
