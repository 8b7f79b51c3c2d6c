// Package environ handles environments as values, so that nothing reads the process's own by accident.
package environ

import (
	"slices"
	"strings"
)

// Env is a list of NAME=value entries.
type Env []string

// Lookup returns a variable's value. The last entry wins, as in os/exec.
func (e Env) Lookup(name string) (string, bool) {
	for _, entry := range slices.Backward(e) {
		if key, value, ok := strings.Cut(entry, "="); ok && key == name {
			return value, true
		}
	}
	return "", false
}

// Get returns a variable's value, or "".
func (e Env) Get(name string) string {
	value, _ := e.Lookup(name)
	return value
}

// Set returns a copy in which name has this value.
func (e Env) Set(name, value string) Env { return append(e.Without(name), name+"="+value) }

// With returns a copy in which the NAME=value entries replace earlier ones.
func (e Env) With(entries ...string) Env {
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		e = e.Set(name, value)
	}
	return e
}

// Without returns a copy that lacks these variables.
func (e Env) Without(names ...string) Env {
	return e.Keep(func(name string) bool { return !slices.Contains(names, name) })
}

// Keep returns a copy with only the variables that wanted accepts.
func (e Env) Keep(wanted func(name string) bool) Env {
	kept := make(Env, 0, len(e)+1)
	for _, entry := range e {
		if name, _, ok := strings.Cut(entry, "="); ok && wanted(name) {
			kept = append(kept, entry)
		}
	}
	return kept
}
