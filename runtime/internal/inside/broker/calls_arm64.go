package broker

import "golang.org/x/sys/unix"

const sysFstatat = unix.SYS_FSTATAT

// legacyCalls is empty: arm64 has only the *at family.
func legacyCalls() map[int32]operation { return nil }
