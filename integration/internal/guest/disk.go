package guest

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
)

//go:embed system.sh
var system []byte

// MakeDisk makes an ext4 image of root, to which it adds the kernels' modules and /system.sh.
// Debian's cloud kernels have ext4 and NVMe built in, so they need no initramfs.
func MakeDisk(ctx context.Context, root, disk string, kernels ...Kernel) error {
	for _, k := range kernels {
		if k.image() == "" || k.modules() == "" {
			return fmt.Errorf("%s holds no kernel; remove it to fetch it again", k.Dir)
		}
		if err := os.CopyFS(filepath.Join(root, "usr/lib/modules", k.Release()), os.DirFS(k.modules())); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	if err := os.WriteFile(filepath.Join(root, "system.sh"), system, 0o644); err != nil {
		return err
	}
	_, err := Output(exec.CommandContext(ctx, "sh", "-c", `chmod -R a+rX "$1" && PATH=$PATH:/usr/sbin:/sbin &&
		mke2fs -q -t ext4 -O ^has_journal -E root_owner=0:0 -d "$1" "$2" 4G`, "disk", root, disk))
	return err
}
