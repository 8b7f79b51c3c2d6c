package proposal

import (
	"bytes"
	"path/filepath"

	"github.com/paddock-sandbox/paddock/policy/content"
)

// Target is the real path of the file.
func (p Proposal) Target() string { return filepath.Join(string(p.Root), p.Path) }

// Dependencies says in a few words what the proposal does, if that is only to change plain dependencies.
func (p Proposal) Dependencies() string {
	now, err := p.current()
	if err != nil || filepath.Base(p.Path) != "package.json" || content.Dependencies(now.content, p.Content) != nil {
		return ""
	}
	return content.DescribeDependencies(now.content, p.Content)
}

// Landed reports whether the file has the proposed content now.
func (p Proposal) Landed() bool {
	now, err := p.current()
	return err == nil && now.exists && bytes.Equal(now.content, p.Content)
}
