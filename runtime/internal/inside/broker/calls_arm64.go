package broker

// legacyCalls is empty: arm64 has only the *at family.
func legacyCalls() map[int32]operation { return nil }
