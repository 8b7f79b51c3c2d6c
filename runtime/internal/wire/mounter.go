package wire

// MounterName is argv[0] of the process that changes the mounts of a live sandbox, which init no
// longer can. It has its end of a connection at InitFD, and the sandbox's mount namespace at MounterNamespaceFD.
const (
	MounterName        = "paddock-mounter"
	MounterNamespaceFD = InitFD + 1
)

// Join asks init for its user namespace and its mount namespace, which come with the Reply.
type Join struct{}

// Mounting is a request to the mounter. Each mount appears with its masks already on it,
// and from the Reply on, a mask that falls off is put back.
type Mounting struct {
	Mounts []Mount
	Masks  []string
}
