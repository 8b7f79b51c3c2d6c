package spec

import (
	"errors"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/internal/tree"
)

// Login is the format of an agent's login file.
type Login interface {
	// Name is the file's, in the agent's folder.
	Name() string
	// Inside is what a sandbox gets of the host's file: nil if it holds no login.
	Inside(host tree.Map) tree.Map
	// Merge copies the tokens, and nothing else, from a sandbox's file into the
	// host's. Unless the person is signing in, they may only renew a login.
	Merge(host, untrusted tree.Map, signingIn bool) error
	// SignOut removes the login from the host's file.
	SignOut(host tree.Map)
	// Issued orders two versions of a login.
	Issued(tree.Map) time.Time
}

// The reasons for which Merge refuses.
var (
	ErrNotLogin = errors.New("it is not a valid login")
	ErrNewLogin = errors.New("it does not renew the host's login")
)

// IsToken accepts the characters of OAuth tokens, JWTs, keys and ids.
func IsToken(text string) bool {
	return text != "" && len(text) <= 16<<10 && !strings.ContainsFunc(text, func(r rune) bool {
		alphanumeric := r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9'
		return !alphanumeric && !strings.ContainsRune("-._~+/=:", r)
	})
}

// TakeTokens returns the named strings, or nil unless each is a token.
func TakeTokens(from tree.Map, names ...string) tree.Map {
	taken := tree.Map{}
	for _, name := range names {
		if !IsToken(tree.At[string](from, name)) {
			return nil
		}
		taken[name] = from[name]
	}
	return taken
}
