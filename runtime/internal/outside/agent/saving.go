package agent

import (
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/spec"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// savedFile is one that the agent saves to, with what the launch made of it.
type savedFile struct {
	spec.Saved
	// host is the content before the kept choices, and given the content with them.
	host, given tree.Map
	// free says that it is not protected, so it is looked at only when the run ends.
	free bool
}

// withChoices returns a file's content with the choices of earlier runs, and notes it for Judge and Collect.
func (s *Setup) withChoices(name string, content []byte, free bool) []byte {
	at := slices.IndexFunc(s.needs.Saved, func(file spec.Saved) bool { return file.Name == name })
	if at < 0 {
		return content
	}
	file := savedFile{Saved: s.needs.Saved[at], free: free}
	// The session has made this content, in this format.
	file.host, _ = file.Format.Parse(content)
	if file.given = tree.Clone(file.host); s.choices.applyTo(file.given, file.Saved, s.request.Plan.Posture != policy.Deny) {
		content = file.Format.Print(file.given)
	}
	s.saved = append(s.saved, file)
	return content
}

// chosenInProject is what earlier runs tried to save to the project's own settings.
func (s *Setup) chosenInProject() tree.Map {
	chosen := tree.Map{}
	for _, file := range s.needs.Saved {
		if filepath.IsAbs(file.Name) {
			s.withChoices(file.Name, nil, false)
			tree.Merge(chosen, s.saved[len(s.saved)-1].given)
		}
	}
	return chosen
}

// Judge answers the broker about the agent's own settings. A choice lands, and nothing else does.
func (s *Setup) Judge(program string, changes *wire.Changes) (_ wire.Answer, handled bool) {
	c, inside := changes.List[len(changes.List)-1], s.needs.launch.Layout.Agent.Inside
	own := abspath.Within(inside, c.Path)
	at := slices.IndexFunc(s.saved, func(file savedFile) bool { return file.Name == c.Path || filepath.Join(inside, file.Name) == c.Path })
	err := errors.New("change it on the host")
	switch {
	case own && len(changes.List) == 1 && c.Old.Equal(c.New):
		return wire.Answer{Permitted: true}, true
	case at >= 0 && c.New.Is(unix.S_IFREG) && changes.Manner != wire.Trial && (own && len(changes.List) == 1 || !own && s.needs.isAgent(program)):
		err = s.save(s.saved[at], c.Old.Data, c.New.Data, s.needs.isAgent(program))
	}
	if err != nil {
		return wire.Answer{Refused: len(changes.List) - 1, Remedy: printable.Text(err.Error())}, own
	}
	return wire.Answer{Permitted: own, Hushed: !own}, true
}

func (s *Setup) save(file savedFile, before, after []byte, byAgent bool) error {
	old, _ := file.Format.Parse(before)
	next, err := file.Format.Parse(after)
	if err != nil {
		return errors.New("the new content is not well-formed")
	}
	return s.sortChanges(file, old, next, byAgent)
}

// sortChanges keeps the choices among the changes to a file, and proposes what would run on the host.
func (s *Setup) sortChanges(file savedFile, old, next tree.Map, byAgent bool) error {
	var lasting, proposed []tree.Change
	for _, c := range tree.Diff(old, next) {
		_, isTable := c.Value.(tree.Map)
		switch {
		case spec.Covers(file.Lasting, c.Keys) && !isTable:
			lasting = append(lasting, c)
		case spec.Covers(file.Approvals, c.Keys) && !isTable && byAgent && s.needs.Interactive:
			if list, isList := c.Value.([]any); isList {
				had := tree.Strings(old, c.Keys...)
				c.Value = slices.DeleteFunc(union(list), func(item any) bool { return slices.Contains(had, item.(string)) })
			}
			lasting = append(lasting, c)
		case spec.Covers(file.Proposed, c.Keys):
			proposed = append(proposed, c)
		case !file.free && !spec.Covers(file.Passing, c.Keys):
			return fmt.Errorf("%.80s is not a choice that a sandbox can keep; change it on the host", strings.Join(c.Keys, "."))
		}
	}
	if err := s.proposeChanges(file, proposed); err != nil {
		return err
	}
	return s.needs.launch.keepChoices(file.Saved, file.host, lasting)
}

func (s *Setup) proposeChanges(file savedFile, changes []tree.Change) error {
	if len(changes) == 0 {
		return nil
	}
	if !file.Format.Appends {
		id, err := s.request.Proposals.Patch(file.Host, changes)
		return s.noteProposal(file.Host, "MCP servers", id, err)
	}
	id, err := s.request.Proposals.Amend(file.Host, func(text []byte) ([]byte, error) { return appendChanges(file.Format, text, changes) })
	return s.noteProposal(file.Host, "MCP servers", id, err)
}

// appendChanges only adds to a text, since printing the whole file anew would lose the person's comments.
func appendChanges(format spec.Format, text []byte, changes []tree.Change) ([]byte, error) {
	want, err := format.Parse(withoutBOM(text))
	if err != nil {
		return nil, err
	}
	added := tree.Map{}
	for _, c := range changes {
		c.Apply(want)
		c.Apply(added)
	}
	text = slices.Concat(text, []byte("\n"), format.Print(added))
	if got, _ := format.Parse(withoutBOM(text)); !reflect.DeepEqual(got, want) {
		return nil, errors.New("only a new server can be proposed; change or remove one on the host")
	}
	return text, nil
}

// noteProposal takes the outcome of a proposal for a file, to name it when the run ends.
func (s *Setup) noteProposal(path, what, id string, err error) error {
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.proposed[path] = fmt.Sprintf("a change to your %s is proposed: paddock proposals show %s", what, id)
	}
	return err
}

// collect looks at what the run left in the files that it could write freely.
func (s *Setup) collect(dir folder) (err error) {
	for _, file := range s.saved {
		if !file.free {
			continue
		}
		// A file that was removed or spoilt says nothing of what the person wants.
		if next, _ := file.Format.Parse(dir.read(file.Name, maxFile)); len(next) > 0 {
			err = errors.Join(err, s.sortChanges(file, file.given, next, false))
		}
	}
	return errors.Join(err, s.proposeNotes(dir))
}
