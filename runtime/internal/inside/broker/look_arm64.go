package broker

func legacyLookupCalls() map[int32]operation { return nil }
