package main

import (
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"github.com/paddock-sandbox/paddock/integration/internal/guest"
	"github.com/paddock-sandbox/paddock/integration/matrix/internal/machine"
)

// buildPayload writes all that a machine needs: static programs, and its own file.
func buildPayload(ctx context.Context, dir, arch string, machines []*machine.Machine) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	packages := map[string]bool{}
	for _, m := range machines {
		for name := range m.Tests {
			packages["./integration/"+name] = true
		}
		data, err := toml.Marshal(m)
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, m.Name+".toml"), data, 0o644)
		}
		if err != nil {
			return err
		}
	}
	for _, args := range [][]string{
		{"build", "-o", dir + "/bin/", "./cmd/paddock"},
		{"build", "-o", dir + "/", "./" + here + "/judge"},
		append([]string{"test", "-c", "-vet=off", "-tags=integration", "-ldflags=-s", "-o", dir + "/"}, slices.Sorted(maps.Keys(packages))...),
	} {
		cmd := exec.CommandContext(ctx, "go", args...)
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch, "GOAMD64=v1", "GOARM64=v8.0")
		if _, err := guest.Output(cmd); err != nil {
			return err
		}
	}
	return nil
}

// buildDisk makes the image that every guest of an architecture boots from.
func buildDisk(ctx context.Context, debian archive, guests []*machine.Machine) error {
	root := filepath.Join(debian.Work, "root")
	if err := buildPayload(ctx, filepath.Join(root, "payload"), debian.Arch, guests); err != nil {
		return err
	}
	err := errors.Join(os.CopyFS(root, os.DirFS(filepath.Join(here, "system"))), os.CopyFS(root, os.DirFS(debian.tools().Dir)),
		os.CopyFS(filepath.Join(root, "payload/apparmor"), os.DirFS("packaging/apparmor")))
	if err != nil {
		return err
	}
	var kernels []guest.Kernel
	for _, m := range guests {
		kernels = append(kernels, debian.kernel(m.Suite))
	}
	return guest.MakeDisk(ctx, root, debian.disk(), kernels...)
}
