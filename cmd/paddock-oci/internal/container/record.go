package container

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/opencontainers/cgroups"
	"github.com/opencontainers/runc/libcontainer/configs"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/policy"
)

const (
	recordName    = "paddock.json"
	recordVersion = 1
)

// record is what later verbs need beyond libcontainer's state. It is written
// before any process or cgroup exists, so it also outlives an interrupted create.
type record struct {
	Version        int                `json:"version"`
	Process        specs.Process      `json:"process"`
	Fenced         bool               `json:"fenced"` // it has a policy
	Limits         policy.Limits      `json:"limits,omitzero"`
	StartContainer []*configs.Command `json:"start_container,omitempty"`
	Poststart      []*configs.Command `json:"poststart,omitempty"`
	Cgroup         *cgroups.Cgroup    `json:"cgroup"`
	CgroupPaths    map[string]string  `json:"cgroup_paths"`
}

func (r *record) write(dir string) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(dir, recordName), data, 0o600, renameio.WithTempDir(dir))
}

func readRecord(dir string) (*record, error) {
	path := filepath.Join(dir, recordName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("another runtime created it, or it is being deleted: %w", err)
	}
	if err != nil {
		return nil, err
	}
	var r record
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if r.Version != recordVersion {
		return nil, fmt.Errorf("%s has version %d, and this paddock-oci reads %d; use the one that created the container", path, r.Version, recordVersion)
	}
	return &r, nil
}

// lock marks a container's folder as being worked on until the file is closed or its holder dies.
func lock(dir string) (*os.File, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		file.Close()
		return nil, fmt.Errorf("it is still being created: %w", err)
	}
	return file, nil
}
