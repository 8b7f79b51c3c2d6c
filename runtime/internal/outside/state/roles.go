package state

import (
	"os"
	"path/filepath"
	"slices"
)

// Own is the folder of all that a sandbox can write and keep. Runs that name no role share the project's.
func (p Project) Own() string {
	if p.Role == "" {
		return p.Dir
	}
	return filepath.Join(p.Dir, "roles", folderFor(p.Role))
}

// OtherAgents lists the agent's folders of the project's other roles, and of its runs that name none.
func (p Project) OtherAgents(name string) []string {
	folders := []string{filepath.Join(p.Dir, "agents", name)}
	roles, _ := os.ReadDir(filepath.Join(p.Dir, "roles"))
	for _, role := range roles {
		folders = append(folders, filepath.Join(p.Dir, "roles", role.Name(), "agents", name))
	}
	return slices.DeleteFunc(folders, func(folder string) bool { return folder == p.Agent(name) })
}

// Conversation is the record of the role's conversation.
func (p Project) Conversation() string { return filepath.Join(p.Own(), "conversation.json") }

// Queue is the folder of the tasks that run or wait.
func (p Project) Queue() string { return filepath.Join(p.Dir, "queue") }
