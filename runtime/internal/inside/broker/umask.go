package broker

import "time"

const (
	// umaskLife is far too short for a process id to be reused.
	umaskLife = 20 * time.Millisecond
	// umaskSettles is how long a umask(2) that we have let through may take to run.
	umaskSettles = 250 * time.Millisecond
)

// knownUmask saves reading /proc/PID/status, which costs half as much as creating a file. It has
// room for a pool of threads, such as Node's.
type knownUmask [16]struct {
	pid, value int
	read       time.Duration
}

// started is the origin of a clock that never goes back.
var started = time.Now()

func (r *request) noteUmask() error {
	r.umaskSet.Store(int64(time.Since(started)))
	return errContinue
}

func (r *request) umask() (int, error) {
	now, set := time.Since(started), time.Duration(r.umaskSet.Load())
	known := &r.lastUmask[r.call.Pid%len(r.lastUmask)]
	if known.pid == r.call.Pid && known.read > set && now-known.read < umaskLife {
		return known.value, nil
	}
	value, alone, err := r.call.Umask()
	// Another thread's umask(2) may have been noted and not yet run.
	if err == nil && (alone || now-set > umaskSettles) {
		known.pid, known.value, known.read = r.call.Pid, value, now
	}
	return value, err
}
