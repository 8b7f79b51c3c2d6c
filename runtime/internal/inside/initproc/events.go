package initproc

import (
	"sync"
	"time"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

const (
	batchDelay = 50 * time.Millisecond
	batchSize  = 256
)

// events batches what the broker reports. A full batch is sent by the refused
// call's own worker, so a flood of denials slows its maker and takes no memory.
type events struct {
	conn *wire.Conn

	mutex   sync.Mutex
	pending wire.Events
	index   map[[2]string]int
}

// denied hears of the guard's refusals.
func (e *events) denied(op, target string, decision policy.Decision) {
	e.refused(wire.Denial{Op: op, Target: target, Decision: decision})
}

func (e *events) refused(denial wire.Denial) {
	e.add(func() {
		key := [2]string{denial.Op, denial.Target}
		at, seen := e.index[key]
		if !seen {
			at = len(e.pending.Denials)
			e.index[key] = at
			e.pending.Denials = append(e.pending.Denials, denial)
		}
		e.pending.Denials[at].Count++
		e.pending.Denials[at].Decision = denial.Decision // the latest names the proposal that still stands
	})
}

func (e *events) add(change func()) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.size() == 0 {
		e.index = map[[2]string]int{}
		time.AfterFunc(batchDelay, e.flush)
	}
	change()
	if e.size() >= batchSize {
		e.send()
	}
}

func (e *events) size() int { return len(e.pending.Denials) }

func (e *events) flush() {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.size() > 0 {
		e.send()
	}
}

func (e *events) send() {
	// If the launcher is gone, the supervisor is about to find out.
	_ = e.conn.Send(wire.Message{Events: &e.pending})
	e.pending = wire.Events{}
}
