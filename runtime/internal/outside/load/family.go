package load

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/paddock-sandbox/paddock/internal/pathjson"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// Trust in a policy's text holds for all work trees of a repository. Each keeps a record of its own,
// since each may have another branch checked out.

// family returns the records of a project's repository, by path.
func family(trustDir, project string) map[string]record {
	repository, records := gitrepo.MainWorkTree(project), map[string]record{}
	entries, _ := os.ReadDir(trustDir)
	for _, entry := range entries {
		path, stored := filepath.Join(trustDir, entry.Name()), record{}
		text, err := readSmallFile(path)
		if err == nil && pathjson.Unmarshal(text, &stored) == nil && stored.Version == recordVersion &&
			(stored.Project == repository || stored.Repository == repository) {
			records[path] = stored
		}
	}
	return records
}

func (r *Review) trustedInFamily() bool {
	if r.path == "" {
		return false
	}
	for _, stored := range family(filepath.Dir(r.path), r.current.Project) {
		if stored.SHA256 == r.current.SHA256 {
			return true
		}
	}
	return false
}

// retireOthers ends the trust in texts that their own work trees no longer have. Otherwise a switch
// to an old branch would bring back a policy that the person has replaced since.
func (r *Review) retireOthers() (err error) {
	for path, stored := range family(filepath.Dir(r.path), r.current.Project) {
		if text, _ := readSmallFile(filepath.Join(stored.Project, ProjectFile)); path != r.path && stored.SHA256 != digest(text) {
			stored.SHA256 = ""
			err = errors.Join(err, stored.write(path))
		}
	}
	return err
}
