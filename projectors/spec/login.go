package spec

import (
	"time"

	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/policy"
)

// Credential is a secret that stays outside. The launcher puts it in the stand-in's place on the way to URL.
type Credential struct {
	// Name is what messages call it.
	Name, URL string
	// Secret is empty for the access token of the subscription.
	Secret, StandIn string
	// Header may hold the stand-in, besides the usual ones.
	Header string
	// Route says that the person chose the URL. It is the variable of Options.ProxyEnv that Gateway.Inside reads.
	Route string
}

// Subscription is a login with tokens that expire. The launcher renews them in the host's file,
// and answers the agent's own attempts with the stand-ins that it has already.
type Subscription struct {
	// TokenURL is where the launcher renews them.
	TokenURL string
	// Answer is the JSON that the agent gets from Login.TokenURL.
	Answer tree.Map
}

// Login is the format of an agent's login file.
type Login struct {
	// File is in the agent's folder.
	File string
	// Locks are what the agent holds on the host while it renews, in its order, given its folder.
	Locks func(folder string) []Lock
	// Tokens reads a subscription. The result has no Access if the file holds none.
	Tokens func(file tree.Map) Tokens
	// Renewal is the JSON body of a request for new tokens, and Store puts the answer's in the file.
	Renewal func(file tree.Map) tree.Map
	Store   func(file tree.Map, issued Issued, now time.Time)
	// TokenURL is the OAuth server's, where the launcher answers in its place.
	TokenURL string
	// Minting are the other URLs that would hand a sandbox a real credential.
	Minting []string
	// SignsIn reports whether the agent's arguments log in or out.
	SignsIn func(args []string) bool
	// Command logs in, for messages.
	Command string
}

// Missing tells a person who has no login how to get one.
func (l *Login) Missing() policy.Omission {
	return policy.Omission{What: "a login, since the host has none and a running sandbox cannot make one", Remedy: "first run `paddock run -- " + l.Command + "`"}
}

// Tokens are those of a subscription. Expires is zero if it is not known.
type Tokens struct {
	Access, Refresh, ID string
	Expires             time.Time
}

// Issued is an OAuth server's answer.
type Issued struct {
	Access         string  `json:"access_token"`
	Refresh        string  `json:"refresh_token"`
	ID             string  `json:"id_token"`
	Seconds        float64 `json:"expires_in"`
	RefreshSeconds float64 `json:"refresh_token_expires_in"`
}

// Lock is a file to flock, or a folder that is made to take the lock and removed to give it up.
type Lock struct {
	Path     string
	IsFolder bool
}

// SignInFile is a JSON file that a command to log in or out may change on the host.
type SignInFile struct {
	// Name is the file's in the agent's folder inside, and Host its path on the host.
	Name, Host string
	// Keys limits that to some top-level keys, if the file holds more than logins.
	Keys []string
}
