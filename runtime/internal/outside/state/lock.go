package state

import (
	"os"

	"golang.org/x/sys/unix"
)

// Lock waits until it is the only holder of the file at path, which it makes if need be. Closing the file lets go.
func Lock(path string) (*os.File, error) { return lock(path, unix.LOCK_EX) }
