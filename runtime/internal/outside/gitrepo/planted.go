package gitrepo

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"

	"github.com/paddock-sandbox/paddock/internal/pathjson"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

const plantedVersion = 1

// Planted is the folder that remembers which repositories a sandbox created. A `.git`
// decides where a project starts, and so which policy and protected paths apply: one
// that a sandbox made must not decide that for a later run.
type Planted string

type plantedRecord struct {
	Version int `json:"version"`
	// Project is that of the run which made the repository.
	Project string `json:"project"`
}

func (p Planted) file(root string) string {
	sum := sha256.Sum256([]byte(root))
	return filepath.Join(string(p), hex.EncodeToString(sum[:16])+".json")
}

// Record notes that a run in project created a `.git` in root.
func (p Planted) Record(root, project string) error {
	data, err := pathjson.Marshal(plantedRecord{Version: plantedVersion, Project: project})
	if err != nil {
		return err
	}
	return state.WriteFile(p.file(root), data, 0o600)
}

// Has reports whether root was recorded, or may have been.
func (p Planted) Has(root string) bool {
	_, err := os.Lstat(p.file(root))
	return !Absent(err)
}

// Accept records that the person has chosen root as a project.
func (p Planted) Accept(root string) error {
	if err := os.Remove(p.file(root)); !Absent(err) {
		return err
	}
	return nil
}

// Project returns the project for a command started in dir: the git top level, else dir.
func (p Planted) Project(dir string) (string, error) {
	dir = linkTable{}.real(dir)
	root, ok := TopLevel(dir)
	if !ok {
		return dir, nil
	}
	data, err := ReadRegular(p.file(root), maxPointerBytes)
	if Absent(err) {
		return root, nil
	}
	var record plantedRecord
	if err == nil {
		err = pathjson.Unmarshal(data, &record)
	}
	switch {
	case err != nil:
		return "", fmt.Errorf("%s: %w", p.file(root), err)
	case record.Version > plantedVersion:
		return "", fmt.Errorf("%s has version %d, which a newer paddock wrote; upgrade paddock", p.file(root), record.Version)
	case record.Project == root && dir == root:
		// This folder was the project before it had a `.git`, so nothing moves.
		return root, nil
	}
	return "", fmt.Errorf("%s appeared while a sandbox could write it, and would make that folder the project.\n"+
		"  Look at it, then accept it once with --project %s, or remove it", printable.Text(filepath.Join(root, ".git")), printable.Text(root))
}
