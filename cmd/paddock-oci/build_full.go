//go:build cgo && seccomp

package main

import (
	"fmt"
	"os"

	_ "github.com/opencontainers/cgroups/devices" // lets the cgroup managers apply device rules
	"github.com/opencontainers/runc/libcontainer"
	_ "github.com/opencontainers/runc/libcontainer/nsenter" // enters namespaces before Go starts threads
	"github.com/opencontainers/runc/libcontainer/seccomp"
)

// libcontainer runs this program again, as "init", inside the container. That
// has to stay on the main thread, which only package initialisation promises.
func init() {
	if len(os.Args) == 2 && os.Args[1] == "init" {
		libcontainer.Init()
	}
}

func checkBuild() error { return nil }

func seccompVersion() string {
	major, minor, micro := seccomp.Version()
	return fmt.Sprintf("%d.%d.%d", major, minor, micro)
}
