// Command kube boots a Kubernetes node under QEMU, and runs the packaged RuntimeClass and Job on it.
// Run it from the top of the checkout; `make kube` does. The checks are in system/payload/checks.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/integration/internal/guest"
)

// passed is the last line of a guest in which every check held.
const passed = "kube: passed"

type options struct {
	cache, containerd, kubernetes string
	cores                         int
	patience                      time.Duration
}

func main() {
	var o options
	flag.StringVar(&o.cache, "cache", "", "keep Debian's unpacked packages in this `folder`")
	flag.StringVar(&o.containerd, "containerd", "", "the `folder` of containerd, its shim and ctr")
	flag.StringVar(&o.kubernetes, "kubernetes", "", "the `folder` of Kubernetes' programs and etcd")
	flag.IntVar(&o.cores, "cores", 1, "of the guest")
	flag.DurationVar(&o.patience, "timeout", 30*time.Minute, "for the guest")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "kube:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options) error {
	if o.cache == "" || o.containerd == "" || o.kubernetes == "" {
		return errors.New("-cache, -containerd and -kubernetes must each name a folder; `make kube` sets them")
	}
	if runtime.GOARCH != "amd64" {
		return errors.New("the guest runs this machine's own programs, and is x86-64; run it on such a machine")
	}
	cache, err := filepath.Abs(o.cache)
	if err != nil {
		return err
	}
	work, err := os.MkdirTemp("", "paddock-kube-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	node := guest.Guest{Name: "node", Arch: "amd64", Disk: filepath.Join(work, "disk"), MemoryMiB: 3072, Cores: o.cores}
	if node.Kernel, err = buildDisk(ctx, o, guest.Archive{Cache: cache, Work: work, Arch: node.Arch}, node.Disk); err != nil {
		return err
	}

	fmt.Printf("booting Linux %s, which takes minutes; %s shows how far it is\n", node.Kernel.Release(), node.ResultsFile())
	ctx, cancel := context.WithTimeout(ctx, o.patience)
	defer cancel()
	printed, console, err := node.Boot(ctx)
	fmt.Print(printed)
	if err == nil && !strings.HasSuffix(printed, "\n"+passed+"\n") {
		err = fmt.Errorf("the output does not end with %q", passed)
	}
	if err != nil {
		return fmt.Errorf("%w\nconsole:\n%s", err, console)
	}
	return nil
}
