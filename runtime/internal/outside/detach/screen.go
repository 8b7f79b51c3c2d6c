package detach

import (
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
)

const (
	scrollbackLines = 1000
	// maxSide bounds the memory that a screen takes.
	maxSide = 1000
)

// screen is what the command has drawn, so that a terminal which arrives later can be given it.
type screen struct {
	*vt.Emulator
	// modes are those that the command switched on and that change what a terminal sends.
	modes map[ansi.Mode]bool
}

// newScreen passes to answers what a terminal would reply to the command's queries.
func newScreen(size size, answers io.Writer) *screen {
	s := &screen{Emulator: vt.NewEmulator(size.width(), size.height()), modes: map[ansi.Mode]bool{}}
	s.SetScrollbackSize(scrollbackLines)
	s.SetCallbacks(vt.Callbacks{
		EnableMode: func(mode ansi.Mode) {
			if changesInput(mode) {
				s.modes[mode] = true
			}
		},
		DisableMode: func(mode ansi.Mode) { delete(s.modes, mode) },
	})
	go func() { _, _ = io.Copy(answers, s.Emulator) }()
	return s
}

func changesInput(mode ansi.Mode) bool {
	switch mode {
	case ansi.ModeCursorKeys, ansi.ModeNumericKeypad, ansi.ModeBracketedPaste, ansi.ModeFocusEvent,
		ansi.ModeMouseNormal, ansi.ModeMouseButtonEvent, ansi.ModeMouseAnyEvent, ansi.ModeMouseExtSgr:
		return true
	}
	return false
}

// draw takes in the command's output. That is hostile, and must not end the run by way of the emulator.
func (s *screen) draw(output []byte) {
	defer func() { _ = recover() }()
	_, _ = s.Write(output)
}

// enter is the text that brings a terminal to this screen's state.
func (s *screen) enter() string {
	var text strings.Builder
	if s.IsAltScreen() {
		text.WriteString(ansi.SetModeAltScreenSaveCursor + ansi.CursorHomePosition)
	} else {
		for _, line := range s.Scrollback().Lines() {
			text.WriteString(line.Render() + ansi.ResetStyle + "\r\n")
		}
	}
	// A whole screen of lines also scrolls what the terminal showed out of the way.
	text.WriteString(strings.ReplaceAll(s.Render(), "\n", "\r\n"))
	at := s.CursorPosition()
	text.WriteString(ansi.ResetStyle + ansi.CursorPosition(at.X+1, at.Y+1) + ansi.SetMode(slices.Collect(maps.Keys(s.modes))...))
	if s.CursorHidden() {
		text.WriteString(ansi.HideCursor)
	}
	return text.String()
}

// leave is the text that gives a terminal back fit for a shell.
func (s *screen) leave() string {
	text := ansi.ResetMode(slices.Collect(maps.Keys(s.modes))...) + ansi.PopKittyKeyboard(1) + ansi.ResetModifyOtherKeys +
		ansi.ResetStyle + ansi.ShowCursor
	if s.IsAltScreen() {
		return text + ansi.ResetModeAltScreenSaveCursor
	}
	drawn := strings.Count(strings.TrimRight(s.String(), " \n"), "\n") + 1
	return text + ansi.SetTopBottomMargins(0, 0) + ansi.CursorPosition(1, drawn) + "\r\n"
}
