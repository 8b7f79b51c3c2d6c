//go:build !cgo

package convert

import (
	"github.com/opencontainers/cgroups"
	"github.com/opencontainers/runc/libcontainer/configs"
	"github.com/opencontainers/runtime-spec/specs-go"
	"github.com/opencontainers/runtime-spec/specs-go/features"
)

// Config needs cgo.
func Config(*specs.Spec, Options) (*configs.Config, error) { return nil, ErrPartialBuild }

// Resources needs cgo.
func Resources(*specs.LinuxResources) (*cgroups.Resources, error) { return nil, ErrPartialBuild }

// Example needs cgo.
func Example(bool) (*specs.Spec, error) { return nil, ErrPartialBuild }

// AddFeatures has nothing to add.
func AddFeatures(*features.Features) {}
