// Package load reads a project's policy layers from disk, and refuses what nobody has trusted.
package load

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors"
)

// The names of the project's and the user's policy files.
const (
	ProjectFile = "paddock.toml"
	UserFile    = "policy.toml"
)

// Request says where the layers are. Project and Home are real paths.
type Request struct {
	Project, Home string
	ConfigDir     string // holds the user's layer; "" for none
	TrustDir      string // "" trusts nothing
	// File and then Documents are trusted layers. Either takes the place of the project's own file.
	File      string
	Documents []*policy.Document
	Options   policy.Options
	// Registries, if set, is called for a policy that names them.
	Registries func() []policy.Registry
}

// Result is a policy, with the facts about it that only the file system knows.
type Result struct {
	Policy      *policy.Policy
	Protected   []policy.Protected
	Links       map[string]string
	IgnoresCase bool
	// ProjectPolicy is the project's own file as it was read, or an empty layer.
	ProjectPolicy *policy.Document
	// Notices are for the person, at the launch.
	Notices []string
}

// Policy loads the layers. It fails if the project's file, or a link that a sandbox could have made,
// widens the policy in a way that has not been trusted.
func Policy(r Request) (Result, error) {
	l, err := read(r)
	if err != nil {
		return Result{}, err
	}
	review, err := l.review()
	if err == nil {
		err = review.refusal()
	}
	if err != nil {
		return Result{}, err
	}
	if err := l.matchWildcards(); err != nil {
		return Result{}, err
	}
	if r.Registries != nil && l.policy.NamesRegistries() {
		l.policy.Registries = r.Registries()
	}
	protected := l.protectedByLinks()
	return Result{Policy: l.policy, Protected: protected, Links: l.facts.Links, IgnoresCase: l.ignoresCase(), ProjectPolicy: l.projectPolicy}, nil
}

// loaded is the layers as read, before anything is trusted.
type loaded struct {
	Request
	layers        []*policy.Document
	files         []string // the policy files in use
	projectText   []byte   // nil unless the last layer is the project's own file
	projectPolicy *policy.Document
	policy        *policy.Policy
	everyRole     []*policy.Policy
	facts         policy.Facts
	resolver      resolver
}

func read(r Request) (*loaded, error) {
	r.Options.Agents = projectors.Files()
	l := &loaded{Request: r, projectPolicy: new(policy.Document), layers: []*policy.Document{policy.Default()}, facts: policy.Facts{Project: r.Project, Home: r.Home}}
	if err := l.readLayers(); err != nil {
		return nil, err
	}
	var err error
	if l.policy, err = policy.Resolve(l.layers, r.Options); err != nil {
		return nil, err
	}
	l.everyRole = []*policy.Policy{l.policy}
	for _, role := range append([]string{""}, l.policy.Roles...) {
		if role != l.policy.Role {
			p, err := policy.Resolve(l.layers, policy.Options{Role: role, Agents: r.Options.Agents})
			if err != nil {
				return nil, err
			}
			l.everyRole = append(l.everyRole, p)
		}
	}
	l.findLinks()
	return l, nil
}

func (l *loaded) readLayers() error {
	if l.ConfigDir != "" {
		path := filepath.Join(l.ConfigDir, UserFile)
		if _, err := l.addFile(path, path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if l.File != "" {
		path, err := filepath.Abs(l.File)
		if err != nil {
			return err
		}
		if _, err := l.addFile(path, l.File); err != nil {
			return err
		}
	}
	l.layers = append(l.layers, l.Documents...)
	if l.File != "" || len(l.Documents) > 0 {
		return nil
	}
	var err error
	if l.projectText, err = l.addFile(filepath.Join(l.Project, ProjectFile), ProjectFile); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	l.projectPolicy = l.layers[len(l.layers)-1]
	return err
}

func (l *loaded) addFile(path, name string) ([]byte, error) {
	text, err := readSmallFile(path)
	if err != nil {
		return nil, err
	}
	doc, err := policy.Parse(name, text)
	if err != nil {
		return nil, err
	}
	l.layers, l.files = append(l.layers, doc), append(l.files, path)
	return text, nil
}
