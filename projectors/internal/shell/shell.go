// Package shell reads a command line without running it, and lists what it
// would do: the programs that it starts, the paths that it reads and changes,
// and the places where that cannot be known.
package shell

import (
	"strings"

	"github.com/paddock-sandbox/paddock/projectors/internal/filetree"
)

// Unknown stands, within a word, for text that exists only when the command runs.
// No real argument can hold it.
const Unknown = "\x00"

const (
	maxSteps = 20_000 // statements, words and folder entries looked at
	maxDepth = 200    // nesting of statements
	maxWord  = 1 << 20
)

// Kind says what an Effect does.
type Kind int

// The kinds of effect.
const (
	Run       Kind = iota // starts Argv
	Read                  // reads Path
	Write                 // creates or changes Path
	Delete                // removes Path or moves it away
	Mkdir                 // makes the folder Path
	Scatter               // may change anything below Path, which the command line does not name
	Link                  // makes another name for Path, through which it could be changed
	Script                // runs the code in the file Path
	Opaque                // may change any file; Why says why
	Hidden                // may run any command; Why says why
	Excessive             // is past a limit that no real command reaches; Why says which
)

// An Effect is one thing that a command line may do.
type Effect struct {
	Kind Kind
	// Path is absolute, but neither clean nor resolved.
	Path string
	// NoFollow means that a link at Path is itself affected, not what it leads to.
	NoFollow bool
	// Like, if set, is a folder: whatever is below it is affected below Path as well.
	Like string

	Argv []string
	// Alias, if set, is the same command as rules name it: `git push` for `git -C dir push`.
	Alias []string
	// Plain marks a program that only reads, or only starts another that has its own Run.
	Plain bool

	Why string
}

// Context is where a command line starts.
type Context struct {
	Dir, Home, Temp string
	Tree            filetree.Tree
}

// analysis collects the effects of one command line.
type analysis struct {
	Context
	effects      []Effect
	functions    map[string]function
	made         map[string]bool // folders that earlier commands create
	removed      bool            // an earlier command may have taken a folder away
	leaving      state           // at the break, continue and return commands seen
	untracked    bool            // variables can no longer be followed
	gitMoved     bool            // a variable may have pointed git at another repository
	cdPath       bool            // CDPATH may send cd elsewhere
	piped        bool            // standard input is a pipe
	traps        []string        // code that may run at any later point
	sinceTrap    state           // all of those points
	steps, depth int
}

func newAnalysis(c Context) (*analysis, state) {
	a := &analysis{Context: c, functions: map[string]function{}, made: map[string]bool{}}
	start := state{dirs: []string{c.Dir}}
	if !strings.HasPrefix(c.Dir, "/") {
		start.dirs[0] = Unknown
	}
	return a, start.set("HOME", c.Home).set("TMPDIR", c.Temp)
}

// Analyse lists the effects of a POSIX, bash or zsh command line.
func Analyse(script string, c Context) []Effect {
	a, start := newAnalysis(c)
	a.script(script, start)
	return a.finish()
}

func (a *analysis) finish() []Effect {
	for i := 0; i < len(a.traps); i++ { // a trap may set another
		a.script(a.traps[i], a.sinceTrap)
	}
	if a.steps > maxSteps {
		a.hidden("the command is too large or too deeply nested to follow")
	}
	return a.effects
}

// spend reports whether there is budget left for more work.
func (a *analysis) spend(steps int) bool {
	a.steps += steps
	return a.steps <= maxSteps
}

// descend is spend for one more level of nesting. The caller defers ascend.
func (a *analysis) descend() bool {
	if a.depth++; a.depth > maxDepth {
		a.steps += maxSteps
	}
	return a.spend(1)
}

func (a *analysis) ascend() { a.depth-- }

func (a *analysis) opaque(why string) { a.effects = append(a.effects, Effect{Kind: Opaque, Why: why}) }
func (a *analysis) hidden(why string) { a.effects = append(a.effects, Effect{Kind: Hidden, Why: why}) }

func computed(word string) bool { return strings.Contains(word, Unknown) }

// Display writes a word for a person.
func Display(word string) string { return strings.ReplaceAll(word, Unknown, "$…") }

// oneOf reports whether word is in a list separated by spaces. Such lists cost nothing at start-up.
func oneOf(word, list string) bool {
	for item := range strings.FieldsSeq(list) {
		if item == word {
			return true
		}
	}
	return false
}
