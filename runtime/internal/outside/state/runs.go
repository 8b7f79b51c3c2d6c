package state

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// AllRuns lists the folder of runs of each project that has state.
func (d Dirs) AllRuns() ([]string, error) {
	entries, err := os.ReadDir(d.projects())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var list []string
	for _, entry := range entries {
		if entry.IsDir() {
			list = append(list, Project{Dir: filepath.Join(d.projects(), entry.Name())}.Runs())
		}
	}
	return list, nil
}
