package spec

import "fmt"

// Clash refuses a launch that would have to overrule an organisation's managed settings. remedy may be empty.
func Clash(file, demand, remedy string) error {
	if remedy == "" {
		remedy = "Ask whoever manages them for an exception"
	}
	return fmt.Errorf("refusing to start: your organisation's settings in %s %s.\n  %s", file, demand, remedy)
}

// Exposed refuses a launch in which a managed file with a credential could not be replaced by a copy.
func Exposed(file string) error {
	return Clash(file, "hold a credential, which cannot be hidden on a host without namespaces", "Have it moved to the environment, where it stays outside")
}
