package state

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/printable"
)

// Check tries a write in each folder that a run needs, or in the nearest above it that exists.
// project is that of one project's state, or "". Nothing stays behind.
func (d Dirs) Check(project string) error {
	folders := []string{d.State, d.projects(), d.Versions(), d.Runtime}
	if p := (Project{Dir: project}); project != "" {
		folders = append(folders, p.Dir, p.Runs(), p.Logs())
	}
	for _, dir := range folders {
		file, err := os.CreateTemp(dir, ".paddock-check-")
		for errors.Is(err, fs.ErrNotExist) && dir != "/" {
			dir = filepath.Dir(dir)
			file, err = os.CreateTemp(dir, ".paddock-check-")
		}
		if err == nil {
			_, err = file.WriteString("a full disk may still have room for an empty file")
			err = errors.Join(err, os.Remove(file.Name()), file.Close())
		}
		if errno, ok := errors.AsType[unix.Errno](err); ok {
			variable := "XDG_STATE_HOME"
			if dir == d.Runtime && filepath.Dir(dir) != d.State {
				variable = "XDG_RUNTIME_DIR"
			}
			return fmt.Errorf("no run can keep its state in %s: %w\n  Make it writable, free some space, or set %s to another folder", printable.Text(dir), errno, variable)
		}
	}
	return nil
}
