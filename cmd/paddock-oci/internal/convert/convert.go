// Package convert is the one user of libcontainer's specconv, which does not compile without cgo.
package convert

import "errors"

// ErrPartialBuild says what a build without cgo or the seccomp tag lacks.
var ErrPartialBuild = errors.New("this binary was built without cgo or without the seccomp tag, so it can neither enter namespaces nor apply a seccomp profile. " +
	"Install a C compiler and libseccomp-dev, then: CGO_ENABLED=1 go build -tags seccomp ./cmd/paddock-oci")

// Options are what a container's configuration takes from outside its bundle.
type Options struct {
	ID                             string
	SystemdCgroup, RootlessCgroups bool
	NoPivot, NoNewKeyring          bool
}
