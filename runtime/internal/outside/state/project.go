package state

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/remove"
)

const projectVersion = 1

// Project is the state that paddock keeps for one project.
type Project struct {
	// Root is the project itself, and Dir the folder of its state.
	Root, Dir string
	// Role, if set, has a HOME and agents' folders of its own.
	Role string
}

type projectRecord struct {
	Version int `json:"version"`
	// Root is bytes because JSON would mangle a path that is not UTF-8.
	Root []byte `json:"root"`
}

// Project names the state of the project at root. It creates nothing.
func (d Dirs) Project(root string) Project {
	return Project{Root: root, Dir: filepath.Join(d.projects(), folderFor(root))}
}

// folderFor is a folder's name that stands for any text, and that a person can still recognise.
func folderFor(text string) string {
	sum := sha256.Sum256([]byte(text))
	label := strings.Map(func(r rune) rune {
		if plainRune(r) {
			return r
		}
		return '_'
	}, filepath.Base(text))
	return fmt.Sprintf("%.16s-%s", label, hex.EncodeToString(sum[:8]))
}

func (d Dirs) projects() string { return filepath.Join(d.State, "projects") }

func plainRune(r rune) bool {
	return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '-' || r == '_' || r == '.'
}

// Home is the private HOME.
func (p Project) Home() string { return filepath.Join(p.Own(), "home") }

// Agent is the config and state folder of one agent.
func (p Project) Agent(name string) string { return filepath.Join(p.Own(), "agents", name) }

// Proposals is the folder of pending proposals.
func (p Project) Proposals() string { return filepath.Join(p.Dir, "proposals") }

// Logs is the folder of denial logs.
func (p Project) Logs() string { return filepath.Join(p.Dir, "logs") }

// Runs is the folder of the runs' accounts and journals.
func (p Project) Runs() string { return filepath.Join(p.Dir, "runs") }

func (p Project) record() string { return filepath.Join(p.Dir, "project.json") }

// Use creates the state and keeps it from being pruned until the file is closed.
func (p Project) Use() (*os.File, error) {
	file, err := lock(p.record(), unix.LOCK_SH)
	if err != nil {
		return nil, err
	}
	if err := p.stamp(file); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func (p Project) stamp(file *os.File) error {
	content, err := os.ReadFile(file.Name())
	if err != nil {
		return err
	}
	if _, err := parseProject(file.Name(), content); errors.Is(err, errFuture) {
		return err
	}
	// Concurrent launches write the same bytes. The file's time is the last use.
	if content, err = json.Marshal(projectRecord{Version: projectVersion, Root: []byte(p.Root)}); err != nil {
		return err
	}
	if _, err := file.WriteAt(content, 0); err != nil {
		return err
	}
	return os.MkdirAll(p.Home(), 0o700)
}

var errFuture = errors.New("a newer paddock wrote it; upgrade paddock")

func parseProject(name string, content []byte) (projectRecord, error) {
	var record projectRecord
	if err := json.Unmarshal(content, &record); err != nil {
		return record, fmt.Errorf("%s: %w", name, err)
	}
	if record.Version > projectVersion {
		return record, fmt.Errorf("%s has version %d: %w", name, record.Version, errFuture)
	}
	return record, nil
}

// Stored describes a project's state on disk.
type Stored struct {
	Project
	LastUsed time.Time
	Bytes    int64
	Live     bool
}

// Stored lists the projects that have state. Root is empty if its record cannot be read.
func (d Dirs) Stored() ([]Stored, error) {
	entries, err := os.ReadDir(d.projects())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var list []Stored
	for _, entry := range entries {
		if entry.IsDir() {
			list = append(list, describe(Project{Dir: filepath.Join(d.projects(), entry.Name())}))
		}
	}
	return list, nil
}

func describe(p Project) Stored {
	stored := Stored{Project: p}
	if content, err := os.ReadFile(p.record()); err == nil {
		if record, err := parseProject(p.record(), content); err == nil {
			stored.Root = string(record.Root)
		}
	}
	if file, err := os.Open(p.record()); err == nil {
		if info, err := file.Stat(); err == nil {
			stored.LastUsed = info.ModTime()
		}
		stored.Live = errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK)
		file.Close()
	}
	_ = filepath.WalkDir(p.Dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				stored.Bytes += info.Size()
			}
		}
		return nil
	})
	return stored
}

// Remove deletes the state, unless a sandbox is using it.
func (p Project) Remove() error {
	file, err := lock(p.record(), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, errBusy) {
		return fmt.Errorf("a sandbox is running in %s; `paddock ps` lists it", p.Root)
	}
	if err != nil {
		return err
	}
	defer file.Close()
	// Moved aside first, so that a launch that was waiting for the lock starts afresh.
	doomed, err := os.MkdirTemp(filepath.Dir(filepath.Dir(p.Dir)), "pruned-")
	if err != nil {
		return err
	}
	err = os.Rename(p.Dir, filepath.Join(doomed, "state"))
	return errors.Join(err, remove.Tree(doomed))
}

// Alone reports whether no other sandbox uses the project, and if so keeps new ones
// waiting until use is closed. It gives up use's own hold, so call it last.
func Alone(use *os.File) bool { return unix.Flock(int(use.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil }
