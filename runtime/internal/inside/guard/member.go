package guard

// IsMember reports whether a process or thread is one of the sandbox's. Init is not.
func IsMember(pid int) bool { return checkMember(pid) == nil }
