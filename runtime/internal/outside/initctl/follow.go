package initctl

import (
	"context"
	"errors"
	"os"
	"syscall"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// Follow passes signals on until the command ends. resized handles SIGWINCH, if it can.
func (c *Call) Follow(ctx context.Context, signals <-chan os.Signal, resized func() bool) (int, error) {
	finished := make(chan struct{})
	defer close(finished)
	go func() {
		for {
			select {
			case received := <-signals:
				if number, _ := received.(syscall.Signal); number != syscall.SIGWINCH || !resized() {
					_ = c.Signal(wire.Signal{Number: number})
				}
			case <-ctx.Done():
				_ = c.Signal(wire.Signal{Number: syscall.SIGKILL})
				return
			case <-finished:
				return
			}
		}
	}()
	code, err := c.Wait(context.WithoutCancel(ctx))
	if errors.Is(err, ErrEnded) {
		return wire.ExitKilled, nil
	}
	return code, err
}
