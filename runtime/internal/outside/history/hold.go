package history

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire/journal"
)

// holdPatience allows for a large copy that init is in the middle of.
const holdPatience = 20 * time.Second

// errEnded means that a run's init is gone, so nothing can write for it any more.
var errEnded = errors.New("the run has ended")

// hold keeps a live run from changing anything, and lets the holder add to its journal.
type hold struct{ conn *net.UnixConn }

func (r *Run) hold(ctx context.Context) (*hold, error) {
	// A later run of the same name listens at the same place.
	if r.End != nil || r.Socket == "" || !r.Live() {
		return nil, errEnded
	}
	conn, err := control.Dial(ctx, r.Socket)
	if err != nil {
		return nil, errors.Join(errEnded, ctx.Err())
	}
	_ = conn.SetReadDeadline(time.Now().Add(holdPatience))
	defer context.AfterFunc(ctx, func() { _ = conn.SetReadDeadline(time.Now()) })()
	if _, err := io.ReadFull(conn, make([]byte, 1)); err != nil {
		conn.Close()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return nil, fmt.Errorf("the sandbox %s does not answer; `paddock stop %s` ends it", r.Name, r.Name)
		}
		return nil, errEnded
	}
	return &hold{conn}, nil
}

// afresh tells init that what follows comes after a checkpoint.
func (h *hold) afresh() error {
	_, err := h.conn.Write([]byte{journal.Afresh})
	return err
}

// release returns once init has taken over again.
func (h *hold) release() {
	if h == nil {
		return
	}
	_ = h.conn.SetReadDeadline(time.Now().Add(holdPatience))
	if h.conn.CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, h.conn)
	}
	h.conn.Close()
}

// Settle has a live run write the records that it would have written within a few milliseconds.
// A run that is stopped or held has nothing to add.
func (r *Run) Settle(ctx context.Context) error {
	brief, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	h, _ := r.hold(brief)
	h.release()
	return ctx.Err()
}

// writer adds to the journal, which must be held or ended. The caller closes the folder.
func (r *Run) writer(byPerson bool) (*journal.Writer, *os.File, error) {
	dir, err := os.Open(r.Dir)
	if err != nil {
		return nil, nil, err
	}
	return journal.NewWriter(journal.Config{Dir: dir, ByPerson: byPerson, PathsOnly: r.Keeps != Everything}), dir, nil
}
