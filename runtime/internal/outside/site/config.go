package site

import (
	"io"
	"time"

	"github.com/paddock-sandbox/paddock/policy"
)

// Config is sandbox.Config, which documents the fields. The two convert into each other, so the compiler keeps them alike.
type Config struct {
	Command                                   []string
	Dir                                       string
	Project                                   string
	PolicyFile                                string
	Policy                                    *policy.Document
	Role                                      string
	Posture                                   policy.Action
	Unprotect                                 []string
	Timeout                                   time.Duration
	AllowNet, AllowRead, AllowWrite, AllowEnv []string
	Publish                                   []int
	Approve                                   []string
	Strict                                    bool
	NoUndo                                    bool
	Agent                                     string
	Name                                      string
	Control                                   string
	Report                                    string
	Env                                       []string
	Stdin                                     io.Reader
	Stdout, Stderr                            io.Writer
	Quiet                                     bool
	RelaySignals                              bool
	Binary                                    string
}
