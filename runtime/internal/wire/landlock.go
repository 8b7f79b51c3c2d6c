package wire

// Access is what a rule allows on a path and below it.
type Access int

const (
	// List shows the names in folders, but no file's content.
	List Access = iota
	// Read also opens and runs files.
	Read
	// Write is Read with every change but making a device.
	Write
	// Device reads, writes and controls existing files.
	Device
	// Connect reaches a Unix socket that the host listens on.
	Connect
)

// Rule grants access to a path. A path that is absent gets nothing.
type Rule struct {
	Path   string
	Access Access
}

// Ruleset is one Landlock layer.
type Ruleset struct {
	// ABI is the version to enforce. Zero applies no layer.
	ABI   int
	Rules []Rule
	// LimitTCP allows connections to Ports only. It is for hosts that give no finer means.
	LimitTCP bool
	Ports    []uint16
}
