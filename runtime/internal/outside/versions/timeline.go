package versions

import (
	"maps"
	"slices"
	"strconv"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
)

const (
	maxSightings    = 1000 // of one path
	maxMergedBytes  = 1 << 20
	maxContentBytes = 32 << 20
)

// Origin says how a path in a work tree came to hold a version.
type Origin string

// The origins.
const (
	// AtLaunch was there before the run.
	AtLaunch Origin = "launch"
	// Saved was put there during the run, and not by this sandbox.
	Saved Origin = "saved"
	// Restored was written by the sandbox because Has said so.
	Restored Origin = "restored"
	// Approved was written by the sandbox because a content rule or a standing approval permits it.
	Approved Origin = "approved"
	// Unjudged may have been written by the sandbox, past the broker.
	Unjudged Origin = "unjudged"
)

// Sighting is one version that a path has held during the run.
type Sighting struct {
	Path   string       `json:"path"`
	File   gitread.File `json:"file"`
	Origin Origin       `json:"origin"`
	// Announced marks a write of the sandbox's that had not yet happened.
	Announced bool `json:"announced,omitempty"`
}

// timeline is what one path has held, oldest first.
type timeline struct {
	seen []Sighting
	// announced are the sandbox's writes that have not been seen on disk yet.
	announced []Sighting
	stamp     gitread.Stamp
	// settled is whether any later change would alter stamp.
	settled bool
}

func (t *timeline) add(next Sighting) {
	if next.Announced {
		t.announced = append(t.announced[max(0, len(t.announced)-maxSightings):], next)
		return
	}
	if at := t.announcement(next.File.Version); at >= 0 {
		t.announced = t.announced[at+1:]
	}
	if len(t.seen) == maxSightings {
		t.seen = slices.Delete(t.seen, 1, 2)
	}
	t.seen = append(t.seen, next)
}

func (t *timeline) announcement(v gitread.Version) int {
	return slices.IndexFunc(t.announced, func(s Sighting) bool { return s.File.Version == v })
}

// has reports whether the path has held the content, apart from its line ends.
func (t *timeline) has(c candidate) bool {
	return slices.ContainsFunc(t.seen, func(s Sighting) bool {
		f := s.File
		sameText := f.UnixID == c.ID && !c.Absent() || c.converted() && (c.UnixID == f.ID || c.UnixID == f.UnixID)
		return s.Origin != Unjudged && f.Mode == c.Mode && (f.ID == c.ID || sameText)
	})
}

// Keep notes what a protected path holds now. It must be called before the sandbox replaces or removes that.
func (s *Store) Keep(path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.look(path)
	}
}

// Landed is called just before the sandbox's content, or an absence, takes a protected path's place.
func (s *Store) Landed(path string, c Content, origin Origin) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	s.look(path)
	s.note(Sighting{Path: path, File: c.file(s.long(path)), Origin: origin, Announced: true})
	if s.options.Landing != nil {
		mode, _ := strconv.ParseUint(string(c.Mode), 8, 32)
		s.options.Landing(path, uint32(mode), c.Data)
	}
}

// Sightings returns what a path has held during the run. The last is what it holds now.
func (s *Store) Sightings(path string) []Sighting {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.look(path).seen)
}

// Paths lists the paths that have been looked at.
func (s *Store) Paths() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.paths))
}

func (s *Store) timelineOf(path string) *timeline {
	if s.paths[path] == nil {
		s.paths[path] = &timeline{}
	}
	return s.paths[path]
}

func (s *Store) note(sighting Sighting) {
	s.timelineOf(sighting.Path).add(sighting)
	s.appendToLog(sighting)
}

// look brings a path's timeline up to date.
func (s *Store) look(path string) *timeline {
	t, now := s.timelineOf(path), gitread.Now()
	stamp, _ := gitread.StampOf(path)
	if t.settled && stamp == t.stamp {
		return t
	}
	t.stamp, t.settled = stamp, stamp.Changed < now
	f, content := gitread.ReadFile(path, s.long(path))
	s.keepContent(f.ID, content)
	if len(t.seen) == 0 || t.seen[len(t.seen)-1].File.Version != f.Version {
		s.note(Sighting{Path: path, File: f, Origin: s.originOf(path, t, f)})
	}
	return t
}

func (s *Store) originOf(path string, t *timeline, f gitread.File) Origin {
	if at := t.announcement(f.Version); at >= 0 {
		return t.announced[at].Origin
	}
	if len(t.seen) == 0 && t.stamp.Changed < s.start.Time && (!s.unguarded || !f.Absent()) {
		return AtLaunch
	}
	if source, wrote := s.writesOf(s.start).Source(path); wrote && !s.protected(source) {
		return Unjudged
	}
	switch unseen := s.writable(path) && (s.unguarded || s.plan.Host.Broker && !s.protected(path)); {
	case unseen:
		return Unjudged
	case len(t.seen) == 0 && (t.stamp.Changed == s.start.Time || f.Absent() || !s.plan.Host.Broker):
		// Of the launch's own clock tick, and so older than the command.
		return AtLaunch
	}
	return Saved
}

// Unguarded says that from now on the sandbox can change protected files without a broker's knowledge.
func (s *Store) Unguarded() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unguarded = true
}

func (s *Store) keepContent(id string, content []byte) {
	if _, kept := s.contents[id]; !kept && content != nil && len(content) <= maxMergedBytes && s.contentBytes < maxContentBytes {
		s.contents[id] = content
		s.contentBytes += len(content)
	}
}
