package guard

import "sync"

const generationSize = 1 << 14

// recent is a map that forgets its least used keys, so that a sandbox cannot
// grow it without end. Users must treat a missing key as a refusal.
type recent[K comparable, V any] struct {
	mu         sync.Mutex
	young, old map[K]V
}

func (r *recent[K, V]) put(key K, value V) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.store(key, value)
}

func (r *recent[K, V]) get(key K) (V, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if value, found := r.young[key]; found {
		return value, true
	}
	value, found := r.old[key]
	if found {
		r.store(key, value)
	}
	return value, found
}

func (r *recent[K, V]) store(key K, value V) {
	if r.young == nil || len(r.young) >= generationSize {
		r.young, r.old = map[K]V{}, r.young
	}
	r.young[key] = value
}
