package broker

import "time"

// umaskLife is far too short for a process id to be reused.
const umaskLife = 20 * time.Millisecond

// knownUmask saves reading /proc/PID/status, which costs half as much as creating a file.
type knownUmask struct {
	pid, value int
	umaskCalls uint64
	read       time.Time
}

func (r *request) noteUmask() error {
	r.umaskCalls.Add(1)
	return errContinue
}

func (r *request) umask() (int, error) {
	calls := r.umaskCalls.Load()
	if last := r.lastUmask; last.pid == r.call.Pid && last.umaskCalls == calls && time.Since(last.read) < umaskLife {
		return last.value, nil
	}
	value, alone, err := r.call.Umask()
	// Another thread's umask(2) may have been counted and not yet run.
	if alone {
		r.lastUmask = knownUmask{r.call.Pid, value, calls, time.Now()}
	}
	return value, err
}
