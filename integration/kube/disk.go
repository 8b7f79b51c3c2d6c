package main

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/paddock-sandbox/paddock/integration/internal/guest"
)

const (
	here  = "integration/kube"
	suite = "trixie"
)

// buildDisk makes the node's disk, and returns the kernel whose modules are on it.
func buildDisk(ctx context.Context, o options, debian guest.Archive, disk string) (guest.Kernel, error) {
	kernel := debian.Kernel("linux-kube", suite, "inet_diag", "tcp_diag", "overlay", "veth")
	// The node and the image both have these.
	tools := debian.Tools("git", suite, []string{"busybox-static", "git", "libc6", "libpcre2-8-0", "libseccomp2", "zlib1g"},
		"*/bin/busybox", "./usr/bin/git", "./usr/lib/x86_64-linux-gnu/l*.so.*", "./usr/lib64/*")
	plugins := debian.Tools("cni", suite, []string{"containernetworking-plugins"}, "*/cni/loopback", "*/cni/ptp", "*/cni/host-local")
	if err := debian.Fetch(ctx, kernel.Bundle, tools, plugins); err != nil {
		return kernel, err
	}

	root := filepath.Join(debian.Work, "root")
	err := errors.Join(
		os.CopyFS(root, os.DirFS(filepath.Join(here, "system"))), os.CopyFS(root, os.DirFS(tools.Dir)), os.CopyFS(root, os.DirFS(plugins.Dir)),
		os.CopyFS(filepath.Join(root, "payload/packaged"), os.DirFS("packaging/kubernetes")),
		os.Symlink("usr/lib64", filepath.Join(root, "lib64")), writeSigningKey(filepath.Join(root, "etc/kubernetes/accounts.key")),
	)
	if err != nil {
		return kernel, err
	}
	programs := []string{"bin/paddock", "bin/paddock-oci"}
	for _, name := range []string{"containerd", "containerd-shim-runc-v2", "ctr"} {
		programs = append(programs, filepath.Join(o.containerd, name))
	}
	for _, name := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kubectl"} {
		programs = append(programs, filepath.Join(o.kubernetes, name))
	}
	for _, cmd := range []*exec.Cmd{
		exec.CommandContext(ctx, "cp", append([]string{"-t", filepath.Join(root, "usr/bin"), "--"}, programs...)...),
		exec.CommandContext(ctx, filepath.Join(here, "make-image"), tools.Dir, filepath.Join(debian.Work, "image"), filepath.Join(root, "payload/image.tar")),
	} {
		if _, err := guest.Output(cmd); err != nil {
			return kernel, err
		}
	}
	return kernel, guest.MakeDisk(ctx, root, disk, kernel)
}

// writeSigningKey makes the key for service accounts' tokens, without which the API server does not start.
func writeSigningKey(path string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	der, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return err
	}
	return os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}), 0o600)
}
