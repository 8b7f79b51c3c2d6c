package shell

import (
	"maps"
	"slices"
)

const (
	maxDirs = 8
	maxVars = 128
)

// A state is what is known of the shell at one point. States are never changed in place.
type state struct {
	dirs []string          // where it may be; none if this point is never reached
	vars map[string]string // the variables whose value is certain
}

// An outcome is the state after a command, if it succeeded and if it failed.
type outcome struct{ ok, failed state }

func either(s state) outcome { return outcome{s, s} }

func (o outcome) merged() state { return o.ok.merge(o.failed) }

func (o outcome) merge(other outcome) outcome {
	return outcome{o.ok.merge(other.ok), o.failed.merge(other.failed)}
}

func (s state) get(name string) string {
	if value, ok := s.vars[name]; ok {
		return value
	}
	return Unknown
}

func (s state) set(name, value string) state {
	s.vars = maps.Clone(s.vars)
	if s.vars == nil {
		s.vars = map[string]string{}
	}
	delete(s.vars, name)
	if value != "" && len(s.vars) < maxVars && len(value) < maxWord {
		s.vars[name] = value
	}
	return s
}

func (s state) in(dir string) state { return state{[]string{dir}, s.vars} }

// forget drops every variable, after something that may have set any of them.
func (s state) forget() state { return state{dirs: s.dirs} }

// merge gives what is known when either state may be the true one.
func (s state) merge(other state) state {
	if len(s.dirs) == 0 {
		return other
	}
	if len(other.dirs) == 0 {
		return s
	}
	dirs := slices.Concat(s.dirs, other.dirs)
	slices.Sort(dirs)
	if dirs = slices.Compact(dirs); len(dirs) > maxDirs {
		dirs = []string{Unknown}
	}
	if maps.Equal(s.vars, other.vars) {
		return state{dirs, s.vars}
	}
	vars := maps.Clone(s.vars)
	maps.DeleteFunc(vars, func(name, value string) bool { return other.vars[name] != value })
	return state{dirs, vars}
}

func (s state) equal(other state) bool {
	return slices.Equal(s.dirs, other.dirs) && maps.Equal(s.vars, other.vars)
}
