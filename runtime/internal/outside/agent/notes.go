package agent

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

const (
	maxNote  = 256 << 10
	maxNotes = 500
	// maxNoteProposals leaves room in the store for others.
	maxNoteProposals = 10
)

// notes reads the agent's memory in a folder, by name.
func (f folder) notes(patterns []string) map[string][]byte {
	found := map[string][]byte{}
	for _, pattern := range patterns {
		names, _ := fs.Glob(f.FS(), pattern)
		for _, name := range names[:min(len(names), maxNotes)] {
			if data := f.read(name, maxNote); data != nil && len(data) <= maxNote {
				found[name] = data
			}
		}
	}
	return found
}

func notesIn(dir string, patterns []string) map[string][]byte {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil
	}
	defer root.Close()
	return folder{root}.notes(patterns)
}

// bringNotes gives the agent a copy of its memory on the host. What sandboxes have added stays, until the
// host's version of that file changes. A second copy, beside the agent's folder, tells when it has.
func (s *Setup) bringNotes(dir folder) error {
	patterns, lastDir := s.needs.Notes, s.needs.launch.Layout.Agent.Host+".notes"
	host, last := notesIn(s.needs.settings.hostDir, patterns), notesIn(lastDir, patterns)
	if !maps.EqualFunc(host, last, bytes.Equal) {
		seen, err := openFolder(lastDir)
		if err != nil {
			return err
		}
		defer seen.Close()
		for _, name := range slices.Concat(slices.Collect(maps.Keys(host)), slices.Collect(maps.Keys(last))) {
			if !bytes.Equal(host[name], last[name]) {
				err = errors.Join(err, dir.put(name, host[name]), seen.put(name, host[name]))
			}
		}
		if err != nil {
			return err
		}
	}
	s.notes = dir.notes(patterns)
	return nil
}

// proposeNotes offers the host what this run wrote.
func (s *Setup) proposeNotes(dir folder) (err error) {
	now, made := dir.notes(s.needs.Notes), 0
	if maps.EqualFunc(now, s.notes, bytes.Equal) {
		return nil
	}
	host := notesIn(s.needs.settings.hostDir, s.needs.Notes)
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if bytes.Equal(now[name], s.notes[name]) || bytes.Equal(now[name], host[name]) {
			continue
		}
		if made++; made > maxNoteProposals {
			return errors.Join(err, errors.New("the agent changed more than 10 files of its memory; the rest stay in this project's sandboxes"))
		}
		path := filepath.Join(s.needs.settings.hostDir, name)
		id, failure := s.request.Proposals.Amend(path, func([]byte) ([]byte, error) { return now[name], nil })
		err = errors.Join(err, s.noteProposal(path, "agent's memory, "+filepath.Base(name)+",", id, failure))
	}
	return err
}
