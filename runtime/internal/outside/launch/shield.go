package launch

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// Shield keeps a launcher that stands in for its command alive until the verdict and the report are out.
// It catches signals rather than ignoring them, which the command would inherit. A nil Shield does nothing.
type Shield struct{ caught chan os.Signal }

// NewShield makes a write to a closed stdout or stderr a mere error.
func NewShield(wanted bool) *Shield {
	if !wanted {
		return nil
	}
	s := &Shield{make(chan os.Signal, 1)}
	signal.Notify(s.caught, syscall.SIGPIPE)
	return s
}

// Raise adds the signals that the launch relays, which it stops doing before the report is written.
func (s *Shield) Raise() {
	if s != nil {
		signal.Notify(s.caught, wire.RelayedSignals()...)
	}
}

// Lower does not wait, as signal.Stop is slow.
func (s *Shield) Lower() {
	if s != nil {
		go signal.Stop(s.caught)
	}
}
