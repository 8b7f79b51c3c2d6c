package agent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/projectors"
	"github.com/paddock-sandbox/paddock/projectors/spec"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

// Conversation is one that a project's sandboxes have stored.
type Conversation struct {
	ID, Agent string
	Changed   time.Time

	agent          *spec.Agent
	project        string
	inside, onHost string
	name           string
}

// Conversations lists those of all the project's roles, newest first. Of one that several have, it takes the newest.
func Conversations(project state.Project, home string, env environ.Env) (list []Conversation) {
	for _, agent := range projectors.All() {
		if agent.Conversations == nil {
			continue
		}
		onHost := Launch{HostEnv: env, Home: home, Dir: project.Root}.hostFolder(agent)
		for _, dir := range append(project.OtherAgents(agent.Name), project.Agent(agent.Name)) {
			root, err := os.OpenRoot(dir)
			if err != nil {
				continue
			}
			for _, c := range (folder{root}).conversations(agent.Conversations, project.Root, "") {
				list = append(list, Conversation{c.id, agent.Name, c.changed, agent, project.Root, dir, onHost, c.name})
			}
			root.Close()
		}
	}
	slices.SortFunc(list, func(a, b Conversation) int { return b.Changed.Compare(a.Changed) })
	seen := map[string]bool{}
	return slices.DeleteFunc(list, func(c Conversation) bool {
		again := seen[c.ID]
		seen[c.ID] = true
		return again
	})
}

// TakeOut gives the host's agent what was said, and returns the command that resumes it there.
// A conversation that the host has already only gets the records that it lacks.
func (c Conversation) TakeOut() (resume string, err error) {
	root, err := os.OpenRoot(c.inside)
	if err != nil {
		return "", err
	}
	defer root.Close()
	format, text := c.agent.Conversations, folder{root}.read(c.name, maxConversation)
	// The name is the sandbox's choice, and must not lead to the folder of another project.
	if ok, _ := filepath.Match(format.Folder(folder{root}.workingFolder(format, c.name)), filepath.Dir(c.name)); !ok || len(text) == 0 || len(text) > maxConversation {
		return "", fmt.Errorf("the conversation %s is damaged, or larger than 1 GiB", c.ID)
	}
	target := filepath.Join(c.onHost, c.name)
	had, err := os.ReadFile(target)
	if err != nil && !os.IsNotExist(err) {
		return "", err
	}
	whole, err := c.extend(had, text)
	if err == nil && len(whole) > len(had) {
		err = state.WriteFile(target, whole, 0o600)
	}
	return format.Resume + " " + c.ID, err
}

// extend adds to the host's records those that follow them in the sandbox's.
func (c Conversation) extend(host, inside []byte) ([]byte, error) {
	ours, err := c.portable(inside)
	if err != nil {
		return nil, err
	}
	theirs, _ := c.portable(host)
	switch {
	case bytes.HasPrefix(theirs, ours):
		return host, nil
	case !bytes.HasPrefix(ours, theirs):
		return nil, fmt.Errorf("the conversation %s has gone on both on the host and inside, so nothing was written; resume it inside, or remove %s first", c.ID, filepath.Join(c.onHost, c.name))
	}
	return append(host, ours[len(theirs):]...), nil
}

// portable writes each record anew, so that the host's agent reads exactly what was judged.
func (c Conversation) portable(text []byte) ([]byte, error) {
	var out bytes.Buffer
	for line := range bytes.Lines(text) {
		record, _ := tree.ParseJSON(line)
		if !c.agent.Conversations.Portable(record) {
			continue
		}
		if dir := c.agent.Conversations.Dir(record); dir != "" && !abspath.Within(c.project, filepath.Clean(dir)) && out.Len() == 0 {
			return nil, fmt.Errorf("the conversation %s is not this project's", c.ID)
		}
		if err := json.NewEncoder(&out).Encode(record); err != nil {
			return nil, err
		}
	}
	return out.Bytes(), nil
}
