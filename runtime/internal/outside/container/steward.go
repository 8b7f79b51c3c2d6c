package container

import (
	"fmt"
	"os"
	"slices"

	"github.com/landlock-lsm/go-landlock/landlock"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// StewardName is the name under which paddock-oci starts paddock on the host, as
// `StewardName ID SOURCE...`, with the line to the container as its first extra descriptor.
const StewardName = "paddock-steward"

// Steward is this process as paddock-oci started it on the host.
type Steward struct {
	// ID is the container's, and Sources are the host's paths that its bundle binds.
	ID      string
	Sources []string
	Line    *os.File
}

// AdoptSteward takes the arguments after the name, of which there is at least one.
func AdoptSteward(args []string) Steward {
	return Steward{ID: args[0], Sources: args[1:], Line: inherit(firstExtraFD)}
}

// programs are the places that the host's git and its libraries may be in. /etc and HOME are not among them.
var programs = []string{"/usr", "/bin", "/lib", "/lib64", "/opt", "/nix", "/gnu", "/proc"}

// ConfineSteward keeps this process, and the git that it runs, to the container's volumes and paddock's
// own folders. A steward often runs as root, on a repository whose links and pointers anyone could have chosen.
func ConfineSteward(plan *policy.Plan, repo *gitrepo.Repo, own ...string) error {
	readable := slices.Concat(programs, plan.Volumes, []string{"/etc/ld.so.cache", "/dev/urandom"})
	if repo != nil {
		readable = append(readable, repo.GitDirs...)
	}
	rules := []landlock.Rule{landlock.RWFiles(os.DevNull)}
	grant := func(paths []string, onFolder, onFile func(...string) landlock.FSRule) {
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil && info.IsDir() {
				rules = append(rules, onFolder(path))
			} else if err == nil {
				rules = append(rules, onFile(path))
			}
		}
	}
	grant(readable, landlock.RODirs, landlock.ROFiles)
	// The journal links what is about to be removed, which takes the right to move it.
	movable := func(paths ...string) landlock.FSRule { return landlock.RWDirs(paths...).WithRefer() }
	grant(slices.Concat(own, plan.Enforcement().Brokered), movable, landlock.RWFiles)

	// Landlock knows of truncation from its third version. A policy needs the second.
	config := landlock.V3
	if plan.Host.LandlockABI < 3 {
		config = config.BestEffort()
	}
	if err := config.RestrictPaths(rules...); err != nil {
		return fmt.Errorf("cannot confine the container's steward: %w", err)
	}
	return nil
}
