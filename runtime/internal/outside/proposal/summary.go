package proposal

import (
	"bytes"
	"path/filepath"

	"github.com/paddock-sandbox/paddock/policy/content"
)

// Target is the real path of the file.
func (p Proposal) Target() string { return filepath.Join(string(p.Root), p.Path) }

// Summary says in a few words what the proposal does, and whether that is only to change plain dependencies.
// The words may hold the sandbox's text.
func (p Proposal) Summary() (words string, dependencies bool) {
	switch now, err := p.current(); {
	case err == nil && !now.exists:
		return "creates a protected file", false
	case err == nil && filepath.Base(p.Path) == "package.json" && content.Dependencies(now.content, p.Content) == nil:
		if words = content.DescribeDependencies(now.content, p.Content); words != "" {
			return words, true
		}
	}
	return "changes a protected file", false
}

// Landed reports whether the file has the proposed content now.
func (p Proposal) Landed() bool {
	now, err := p.current()
	return err == nil && now.exists && bytes.Equal(now.content, p.Content)
}
