package broker

import (
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
)

// The host's folders are mounted in the private HOME, and a mount travels with the folder above it.
// It would then pass for the sandbox's own. This broker refuses such a rename, but another sandbox
// shares the HOME. So each mount counts only at the place where it was first seen.

// homeMounts are HOME and the mounts in it, by id.
type homeMounts struct {
	mu     sync.RWMutex
	places map[uint64]string
}

// Mounted names paths at which a mount may now begin. It must hear of all in HOME before they are used.
func (b *Broker) Mounted(paths []string) {
	h, plan := &b.inHome, b.current.Load().plan
	if !plan.HomeInPlace {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.places == nil {
		h.places = map[uint64]string{}
	}
	for _, path := range slices.Concat([]string{plan.Home}, paths) {
		if !abspath.Within(plan.Home, path) {
			continue
		}
		if st, ok := statExactly(path); ok && st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 && h.places[st.Mnt_id] == "" {
			h.places[st.Mnt_id] = path
		}
	}
}

// astray reports whether a located file lies on a mount that has moved.
func (h *homeMounts) astray(plan *policy.Plan, n *node) bool {
	if !plan.HomeInPlace || !abspath.Within(plan.Home, n.path) {
		return false
	}
	h.mu.RLock()
	defer h.mu.RUnlock()
	if place, known := h.places[n.stat.Mnt_id]; known {
		return !abspath.Within(place, n.path)
	}
	return plan.InPrivate(n.path)
}

// below reports whether a mount lies in a folder.
func (h *homeMounts) below(dir string) bool {
	h.mu.RLock()
	defer h.mu.RUnlock()
	for _, place := range h.places {
		if abspath.Within(dir, place) {
			return true
		}
	}
	return false
}
