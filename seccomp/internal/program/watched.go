package program

// The descriptor numbers whose close and fstat go to the broker: the last below the usual limit on
// open files, which few programs reach and select(2) can still take.
const (
	FirstWatched = 992
	Watched      = 32
)
