// Package plain starts an agent that gets no projection. The agent's folder describes it as data.
package plain

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/internal/secrets"
	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/internal/servers"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

// Session is one launch. An agent's Open makes one with New, and describes the agent with its methods.
type Session struct {
	spec.Launch
	Wants spec.Needs
	// Config is all of the person's settings, with their secrets.
	Config tree.Map
	// Set is the environment that the agent gets, and Files what it finds in its folder and may change.
	Set   environ.Env
	Files map[string][]byte
	// routes wait for the proxy, which may have to stand in for a base URL.
	routes []func(spec.Options)
}

// New starts a session for the agent of that name.
func New(l spec.Launch, name string, wants spec.Needs) *Session {
	wants.Settings.Copies = map[string][]byte{}
	wants.Omit(policy.Omission{
		What:   "command rules, subagents' roles and the summary, since " + name + " gets no projection",
		Remedy: "the kernel enforces the rules for files and hosts all the same",
	})
	return &Session{Launch: l, Wants: wants, Config: tree.Map{}, Files: map[string][]byte{}}
}

// ReadJSON reads one of the person's files, which may have comments.
func (s *Session) ReadJSON(file string) (tree.Map, error) {
	data, err := s.Read(file)
	if err == nil && len(strings.TrimSpace(string(data))) > 0 {
		data, err = hujson.Standardize(append(data, '\n')) // a last comment needs its line end
	}
	var parsed tree.Map
	if err == nil {
		parsed, err = tree.ParseJSON(data)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; correct or remove it", file, err)
	}
	return parsed, nil
}

// CopySettings gives the sandbox a protected copy of a file in the agent's folder, without its
// secrets and as localise leaves it. The lasting keys are those that the agent may save to it.
func (s *Session) CopySettings(name string, localise func(tree.Map), lasting ...string) error {
	file := path.Join(s.Folder, name)
	settings, err := s.ReadJSON(file)
	if err != nil {
		return err
	}
	tree.Overlay(s.Config, tree.Clone(settings))
	localise(settings)
	servers.NoteHidden(&s.Wants, file, secrets.Scrub(settings))
	s.Wants.Settings.Copies[name] = tree.FormatJSON(settings)
	s.Wants.Saved = append(s.Wants.Saved, spec.Saved{Name: name, Format: spec.JSON(), Lasting: lasting})
	return nil
}

// Provider is one place where the agent can find a model.
type Provider struct {
	// Name is for messages. URL is the usual address, and BaseURL the one that the person chose, if any.
	Name, URL, BaseURL string
	// Key is the real one, if there is one.
	Key string
	// Open says that the host is needed even with no key.
	Open bool
	// Use hands the agent the stand-in, and the base URL if one was chosen. Either may be empty.
	Use func(standIn, baseURL string)
}

// Reach lets the agent use a provider, whose key stays outside.
func (s *Session) Reach(p Provider) error {
	route := "PADDOCK_MODEL_URL_" + strconv.Itoa(len(s.routes))
	gateway, err := spec.ParseGateway(p.BaseURL, "the base URL for "+p.Name, route)
	if err != nil {
		return err
	}
	address, standIn := cmp.Or(p.BaseURL, p.URL), ""
	if place, _ := spec.ParseGateway(address, "", ""); address == "" {
		return nil
	} else if p.Key != "" {
		standIn = s.StandIn(p.Name, p.Key)
		s.Wants.Credentials = append(s.Wants.Credentials, spec.Credential{Name: "your key for " + p.Name, URL: address, Route: gateway.Route, Secret: p.Key, StandIn: standIn})
	} else if p.Open || p.BaseURL != "" {
		s.Wants.Hosts = append(s.Wants.Hosts, place.Address)
	}
	s.routes = append(s.routes, func(o spec.Options) { p.Use(standIn, gateway.Inside(o)) })
	return nil
}

// Setenv sets a variable for the agent, unless the value is empty.
func (s *Session) Setenv(name, value string) {
	if value != "" {
		s.Set = s.Set.Set(name, value)
	}
}

// Needs implements spec.Session.
func (s *Session) Needs() spec.Needs { return s.Wants }

// Project implements spec.Session. The arguments stay as they are.
func (s *Session) Project(_ *policy.Plan, o spec.Options) (*spec.Projection, error) {
	for _, route := range s.routes {
		route(o)
	}
	return &spec.Projection{Args: s.Args, Env: s.Set, State: s.Files}, nil
}

// Named accepts the variables of these names.
func Named(names ...string) func(string) bool {
	return func(name string) bool { return slices.Contains(names, name) }
}
