package sandbox

import (
	"time"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/history"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

// Stored is what paddock keeps for one project: the private HOME, the agents' state, proposals, logs and journals.
type Stored struct {
	// Project is "" if its record cannot be read.
	Project string `json:"project"`
	Dir     string `json:"dir"`
	Bytes   int64  `json:"bytes"`
	// JournalBytes is the disk space of the journals, which Runs have left.
	JournalBytes int64     `json:"journal_bytes"`
	Runs         int       `json:"runs"`
	LastUsed     time.Time `json:"last_used"`
	Live         bool      `json:"live"`
}

// ListStored returns the state of each project that a sandbox has run in. env is as in [Config].
func ListStored(env []string) ([]Stored, error) {
	dirs, err := state.Locate(site.HostEnv(env))
	if err != nil {
		return nil, err
	}
	found, err := dirs.Stored()
	list := make([]Stored, len(found))
	for i, s := range found {
		list[i] = Stored{Project: s.Root, Dir: s.Dir, Bytes: s.Bytes, LastUsed: s.LastUsed, Live: s.Live}
		runs, _ := history.List(s.Runs()) // state that cannot be read can still be removed
		for _, run := range runs {
			list[i].Runs++
			list[i].JournalBytes += run.Size()
		}
	}
	return list, err
}

// Remove deletes the state. It fails while a sandbox runs in the project.
func (s Stored) Remove() error { return state.Project{Root: s.Project, Dir: s.Dir}.Remove() }
