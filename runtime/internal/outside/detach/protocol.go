// Package detach lets a run outlive its terminal. A holder process owns the run's pty and
// keeps its screen, and one terminal at a time attaches to that over a Unix socket.
package detach

import "cmp"

// size is a terminal's, in cells. Zero stands for the usual one.
type size struct{ Rows, Cols uint16 }

func (s size) width() int  { return min(cmp.Or(int(s.Cols), 80), maxSide) }
func (s size) height() int { return min(cmp.Or(int(s.Rows), 24), maxSide) }

// input goes from a terminal to the holder, as JSON. The first one has the size.
type input struct {
	Keys   []byte `json:",omitempty"`
	Size   *size  `json:",omitempty"`
	Detach bool   `json:",omitempty"`
}

// output goes from the holder to the terminal. The last one has End.
type output struct {
	Text []byte `json:",omitempty"`
	End  *End   `json:",omitempty"`
}

// End says why a terminal is no longer attached.
type End struct {
	// Exited says that the run has ended, with Code.
	Exited bool
	Code   int
	// Replaced says that another terminal has attached.
	Replaced bool
}
