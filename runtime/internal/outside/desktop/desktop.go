// Package desktop shows notifications on the person's desktop, if there is one.
package desktop

import (
	"context"
	"html"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/godbus/dbus/v5"

	"github.com/paddock-sandbox/paddock/internal/environ"
)

const (
	service = "org.freedesktop.Notifications"
	// quiet is the least time between two notifications, so that a sandbox cannot flood the desktop.
	quiet    = 10 * time.Second
	patience = time.Second
)

// Notifier shows one run's notifications. Each replaces the one before.
type Notifier struct {
	env     environ.Env
	sending sync.WaitGroup

	mutex  sync.Mutex
	last   time.Time
	shown  uint32
	closed bool
}

// New looks for no desktop yet.
func New(env environ.Env) *Notifier { return &Notifier{env: env} }

// Notify returns at once. The texts must be printable, and are never taken for markup.
func (n *Notifier) Notify(title, body string) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.closed || time.Since(n.last) < quiet {
		return
	}
	n.last = time.Now()
	replaces := n.shown
	n.sending.Go(func() {
		shown := n.send(replaces, title, html.EscapeString(body))
		n.mutex.Lock()
		defer n.mutex.Unlock()
		n.shown = shown
	})
}

// send gives up without a word: the question is in the log and the run's last lines all the same.
func (n *Notifier) send(replaces uint32, title, body string) (shown uint32) {
	address := n.busAddress()
	if address == "" {
		return 0
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	bus, err := dbus.Connect(address, dbus.WithContext(ctx))
	if err != nil {
		return 0
	}
	defer bus.Close()
	const defaultTimeout = int32(-1)
	_ = bus.Object(service, "/org/freedesktop/Notifications").CallWithContext(ctx, service+".Notify", 0,
		"paddock", replaces, "dialog-question", title, body, []string{}, map[string]dbus.Variant{}, defaultTimeout).Store(&shown)
	return shown
}

// busAddress is the session bus of the run's environment. The library's own search would read this process's, and may start a bus.
func (n *Notifier) busAddress() string {
	if address := n.env.Get("DBUS_SESSION_BUS_ADDRESS"); address != "" {
		if !strings.HasPrefix(address, "unix:") {
			return ""
		}
		return address
	}
	path := filepath.Join(n.env.Get("XDG_RUNTIME_DIR"), "bus")
	if _, err := os.Stat(path); err != nil || !filepath.IsAbs(path) {
		return ""
	}
	return "unix:path=" + dbus.EscapeBusAddressValue(path)
}

// Close waits for a notification that is on its way.
func (n *Notifier) Close() error {
	n.mutex.Lock()
	n.closed = true
	n.mutex.Unlock()
	n.sending.Wait()
	return nil
}
