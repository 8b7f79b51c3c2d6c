package spec

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/tree"
)

// Saved is a file to which the agent saves what the person chooses in it.
type Saved struct {
	// Name is the file's in the agent's folder. An absolute one is in the project: nothing is written
	// to that, and its choices come back as Options.Chosen.
	Name   string
	Format Format
	// The rest are patterns, in which spaces part the keys and * is any one. Each covers all that lies below it.

	// Lasting are kept for the project's later runs. So are Approvals, which waive a prompt, if the agent itself saves them.
	Lasting, Approvals []string
	// Passing hold for this run only.
	Passing []string
	// Proposed hold for this run, and become a proposal for the file Host.
	Proposed []string
	Host     string
}

// Covers reports whether one of the patterns covers a path of keys.
func Covers(patterns, keys []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		words := strings.Fields(pattern)
		return len(words) <= len(keys) && slices.EqualFunc(words, keys[:len(words)], func(word, key string) bool { return word == "*" || word == key })
	})
}

// Format reads and writes one kind of settings file.
type Format struct {
	Parse func([]byte) (tree.Map, error)
	Print func(tree.Map) []byte
	// Appends says that a table is added to a file by adding its text.
	Appends bool
}

// JSON is the Format of one JSON object.
func JSON() Format {
	return Format{Print: tree.FormatJSON, Parse: func(data []byte) (tree.Map, error) {
		if len(data) > 0 && !json.Valid(data) {
			return nil, errors.New("it is not JSON")
		}
		return tree.ParseJSON(data)
	}}
}
