package initproc

import (
	"os"
	"sync"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// requests puts questions to the launcher. Any number can be open at once.
type requests struct {
	conn *wire.Conn

	mutex  sync.Mutex
	lastID int
	open   map[int]*openRequest
}

type openRequest struct {
	done   chan struct{}
	answer wire.Answer
}

// ask sends a request. await, which is a trapped call's Await, waits for
// the answer; if it gives up, the request is withdrawn and counts as refused.
func (r *requests) ask(await func(done <-chan struct{}) bool, request wire.Request) wire.Answer {
	pending := &openRequest{done: make(chan struct{})}
	r.mutex.Lock()
	if r.open == nil {
		r.open = map[int]*openRequest{}
	}
	r.lastID++
	id := r.lastID
	r.open[id] = pending
	r.mutex.Unlock()

	if r.conn.Send(wire.Message{ID: id, Request: &request}) == nil && await(pending.done) {
		return pending.answer
	}
	r.take(id)
	// If the launcher is gone, the supervisor is about to find out.
	_ = r.conn.Send(wire.Message{ID: id, Request: &wire.Request{Withdrawn: true}})
	return wire.Answer{}
}

func (r *requests) take(id int) *openRequest {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	pending := r.open[id]
	delete(r.open, id)
	return pending
}

func (r *requests) answered(id int, answer *wire.Answer, files []*os.File) {
	wire.CloseAll(files)
	if pending := r.take(id); pending != nil {
		pending.answer = *answer
		close(pending.done)
	}
}

// abandon refuses every open request, once the launcher is gone.
func (r *requests) abandon() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, pending := range r.open {
		close(pending.done)
	}
	clear(r.open)
}
