package launch

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// hooks are what the steps of a launch leave for later. A step adds to them, so that
// a feature needs only its own file and one line in the list of steps.
type hooks struct {
	prepare   []func() error
	events    []func(*wire.Events)
	requests  []requestHandler
	end       []func(*Outcome)
	release   []func() error
	lastLines []func(*Outcome) string
}

// whileInitBuilds adds work that the command needs and init does not. It runs while init raises the fence,
// in the order added, and may add warnings and hooks other than onEvents.
func (r *Run) whileInitBuilds(work func() error) { r.hooks.prepare = append(r.hooks.prepare, work) }

// onEvents adds a reader of what the broker saw. It runs on the goroutine that reads from init, so it must not wait for init.
func (r *Run) onEvents(read func(*wire.Events)) { r.hooks.events = append(r.hooks.events, read) }

// requestHandler answers a request that a trapped call waits on, if it is of its kind.
type requestHandler func(context.Context, *wire.Request, []*os.File) (_ wire.Answer, handled bool)

// onRequest adds a handler, before the command starts. Each request has a goroutine of its own.
func (r *Run) onRequest(handle requestHandler) { r.hooks.requests = append(r.hooks.requests, handle) }

func (r *Run) answerRequest(ctx context.Context, request *wire.Request, files []*os.File) wire.Answer {
	for _, handle := range append([]requestHandler{r.answerWiring}, r.hooks.requests...) {
		if answer, handled := handle(ctx, request, files); handled {
			return answer
		}
	}
	return wire.Answer{}
}

// onEnd adds work for when every process has ended. It runs before the clean-up, in the order added.
func (r *Run) onEnd(finish func(*Outcome)) { r.hooks.end = append(r.hooks.end, finish) }

// onRelease pushes a step on the clean-up stack, which also runs if the launch fails.
func (r *Run) onRelease(undo func() error) { r.hooks.release = append(r.hooks.release, undo) }

// onLastLines adds whole lines to the end of the run's stderr, in the order added.
func (r *Run) onLastLines(text func(*Outcome) string) {
	r.hooks.lastLines = append(r.hooks.lastLines, text)
}

func (r *Run) release() {
	for _, undo := range slices.Backward(r.hooks.release) {
		if err := undo(); err != nil && !errors.Is(err, net.ErrClosed) {
			r.say("while cleaning up: %s", printable.Text(err.Error()))
		}
	}
	r.hooks.release = nil
}
