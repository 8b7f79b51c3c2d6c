//go:build cgo

package convert

import (
	"os"

	"github.com/opencontainers/cgroups"
	"github.com/opencontainers/runc/libcontainer/configs"
	"github.com/opencontainers/runc/libcontainer/specconv"
	"github.com/opencontainers/runtime-spec/specs-go"
	"github.com/opencontainers/runtime-spec/specs-go/features"
)

// Config converts the bundle in the working folder.
func Config(spec *specs.Spec, o Options) (*configs.Config, error) {
	return specconv.CreateLibcontainerConfig(&specconv.CreateOpts{
		Spec: spec, CgroupName: o.ID, UseSystemdCgroup: o.SystemdCgroup,
		NoPivotRoot: o.NoPivot, NoNewKeyring: o.NoNewKeyring,
		RootlessEUID: os.Geteuid() != 0, RootlessCgroups: o.RootlessCgroups,
	})
}

// Resources converts limits.
func Resources(limits *specs.LinuxResources) (*cgroups.Resources, error) {
	cgroup, err := specconv.CreateCgroupConfig(&specconv.CreateOpts{Spec: &specs.Spec{Linux: &specs.Linux{Resources: limits}}}, nil)
	if err != nil {
		return nil, err
	}
	return cgroup.Resources, nil
}

// Example is a configuration that runs sh.
func Example(rootless bool) (*specs.Spec, error) {
	spec := specconv.Example()
	spec.Hostname = "paddock"
	if rootless {
		specconv.ToRootless(spec)
	}
	return spec, nil
}

// AddFeatures adds the names that Config understands.
func AddFeatures(f *features.Features) {
	f.MountOptions, f.Linux.Namespaces = specconv.KnownMountOptions(), specconv.KnownNamespaces()
	f.Linux.MemoryPolicy = &features.MemoryPolicy{Modes: specconv.KnownMemoryPolicyModes(), Flags: specconv.KnownMemoryPolicyFlags()}
}
