package container

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/opencontainers/cgroups/manager"
	"github.com/opencontainers/runc/libcontainer"
	"github.com/opencontainers/runc/libcontainer/configs"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/paddock-sandbox/paddock/cmd/paddock-oci/internal/bundle"
	"github.com/paddock-sandbox/paddock/cmd/paddock-oci/internal/convert"
	"github.com/paddock-sandbox/paddock/cmd/paddock-oci/internal/fence"
	"github.com/paddock-sandbox/paddock/cmd/paddock-oci/internal/resources"
)

// CreateOptions are the flags of create and run.
type CreateOptions struct {
	Attach
	Bundle       string
	NoPivot      bool
	NoNewKeyring bool
	Keep         bool // run leaves the stopped container
}

// Create sets a container up and leaves its process waiting for Start.
func (r Runtime) Create(id string, o CreateOptions) error {
	o.Detach = true
	_, _, err := r.create(id, o)
	return err
}

// Run creates and starts a container. Unless detached, it gives the exit status of its process.
func (r Runtime) Run(id string, o CreateOptions) (int, error) {
	c, first, err := r.create(id, o)
	if err != nil {
		return 0, err
	}
	defer first.streams.Close()
	if err := c.Start(); err != nil {
		return 0, errors.Join(err, c.destroy())
	}
	if o.Detach {
		return 0, nil
	}
	status, err := first.wait()
	if !o.Keep {
		err = errors.Join(err, c.destroy())
	}
	return status, err
}

func (r Runtime) create(id string, o CreateOptions) (*Container, *process, error) {
	// libcontainer takes the working folder for the bundle.
	if err := makeAbsolute(&r.Root, &o.Bundle, &o.PidFile, &r.PolicyFile); err != nil {
		return nil, nil, err
	}
	if err := os.Chdir(o.Bundle); err != nil {
		return nil, nil, fmt.Errorf("--bundle: %w", err)
	}
	spec, err := bundle.Load(o.Bundle)
	if err != nil {
		return nil, nil, err
	}
	f, err := r.findFence(id, spec)
	if err != nil {
		return nil, nil, err
	}
	config, rec, err := r.configure(id, spec, f, o)
	if err != nil {
		return nil, nil, err
	}
	first, err := newProcess(spec.Process, config, o.Attach)
	if err != nil {
		return nil, nil, err
	}
	first.Init = true

	inner, err := libcontainer.Create(r.Root, id, config)
	if errors.Is(err, libcontainer.ErrExist) && r.reclaim(id) {
		inner, err = libcontainer.Create(r.Root, id, config)
	}
	if err != nil {
		return nil, nil, describe(id, err)
	}
	c := &Container{inner: inner, dir: filepath.Join(r.Root, id), record: rec}
	if err := c.setUp(first, f); err != nil {
		err = errors.Join(err, c.destroy())
		first.streams.Close()
		return nil, nil, err
	}
	return c, first, nil
}

func (c *Container) setUp(first *process, f *fence.Fence) error {
	held, err := lock(c.dir)
	if err != nil {
		return err
	}
	defer held.Close()
	if err := c.record.write(c.dir); err != nil {
		return err
	}
	if f == nil {
		err = first.start(c.inner)
	} else {
		err = c.startFenced(first, f)
	}
	if err != nil {
		return err
	}
	return first.writePid()
}

func (r Runtime) configure(id string, spec *specs.Spec, f *fence.Fence, o CreateOptions) (*configs.Config, *record, error) {
	rootlessCgroups, err := r.rootlessCgroups()
	if err != nil {
		return nil, nil, err
	}
	config, err := convert.Config(spec, convert.Options{
		ID: id, SystemdCgroup: r.SystemdCgroup, RootlessCgroups: rootlessCgroups, NoPivot: o.NoPivot, NoNewKeyring: o.NoNewKeyring,
	})
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", o.Bundle, err)
	}
	// libcontainer keeps the bundle's path among the annotations, where one of that name would replace it.
	if forged, ok := spec.Annotations["bundle"]; ok {
		at := slices.Index(config.Labels, "bundle="+forged)
		config.Labels = slices.Delete(config.Labels, at, at+1)
	}
	rec := &record{
		Version: recordVersion, Process: *spec.Process, Cgroup: config.Cgroups,
		StartContainer: takeHooks(config, configs.StartContainer), Poststart: takeHooks(config, configs.Poststart),
	}
	if f != nil {
		rec.Fenced, rec.Limits = true, f.Limits
		// libcontainer fails on a limit that it cannot set, also when rootless.
		resources.Lower(config.Cgroups.Resources, rec.Limits, resources.HostSwaps())
	}
	cgroup, err := manager.New(config.Cgroups)
	if err != nil {
		return nil, nil, err
	}
	rec.CgroupPaths = cgroup.GetPaths()
	return config, rec, nil
}

func makeAbsolute(paths ...*string) (err error) {
	for _, path := range paths {
		if *path == "" {
			continue
		}
		if *path, err = filepath.Abs(*path); err != nil {
			return err
		}
	}
	return nil
}
