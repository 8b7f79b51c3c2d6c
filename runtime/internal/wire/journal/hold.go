package journal

// A live run's writer listens on a socket that only the person can reach. It answers a connection
// with Held once no change is under way, and lets none begin until the connection ends. The kernel
// ends it if the holder is killed, and init answers even while the launcher is suspended.
const (
	// Held is the byte that the writer sends.
	Held = 'h'
	// Afresh is the byte that a holder sends before it adds a checkpoint or changes the tree.
	Afresh = 'a'
)
