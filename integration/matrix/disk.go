package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/pelletier/go-toml/v2"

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
		if _, err := output(cmd); err != nil {
			return err
		}
	}
	return nil
}

func (a archive) disk() string { return filepath.Join(a.work, "disk") }

// buildDisk makes the ext4 image that every guest of an architecture boots from. Debian's cloud
// kernels have ext4 and NVMe built in, so they need no initramfs.
func buildDisk(ctx context.Context, debian archive, guests []*machine.Machine) error {
	root := filepath.Join(debian.work, "root")
	if err := buildPayload(ctx, filepath.Join(root, "payload"), debian.arch, guests); err != nil {
		return err
	}
	err := errors.Join(os.CopyFS(root, os.DirFS(filepath.Join(here, "system"))), os.CopyFS(root, os.DirFS(debian.tools())),
		os.CopyFS(filepath.Join(root, "payload/apparmor"), os.DirFS("packaging/apparmor")))
	for _, guest := range guests {
		kernel := debian.kernel(guest.Suite)
		if kernel.image() == "" || kernel.modules() == "" {
			return fmt.Errorf("%s holds no kernel; remove it to fetch it again", kernel)
		}
		if copied := os.CopyFS(filepath.Join(root, "usr/lib/modules", kernel.release()), os.DirFS(kernel.modules())); !errors.Is(copied, fs.ErrExist) {
			err = errors.Join(err, copied)
		}
	}
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "sh", "-c", `chmod -R a+rX "$1" && PATH=$PATH:/usr/sbin:/sbin &&
		mke2fs -q -t ext4 -O ^has_journal -E root_owner=0:0 -d "$1" "$2" 2G`, "disk", root, debian.disk())
	_, err = output(cmd)
	return err
}
