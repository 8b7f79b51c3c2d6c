package spec

import "github.com/paddock-sandbox/paddock/policy"

// SignIn is the Session of a command that logs in or out. It handles real tokens, so it runs with a
// folder and a HOME that no other sandbox has touched, none of the person's settings, and no projection.
type SignIn struct {
	Args, Env, Hosts []string
	Files            []SignInFile
}

// Needs implements Session.
func (s SignIn) Needs() Needs { return Needs{Hosts: s.Hosts, SignIn: s.Files} }

// Project implements Session.
func (s SignIn) Project(*policy.Plan, Options) (*Projection, error) {
	return &Projection{Args: s.Args, Env: s.Env}, nil
}
