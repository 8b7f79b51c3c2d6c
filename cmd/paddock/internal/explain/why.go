// Package explain renders a plan, and single answers from it, for a person.
package explain

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/links"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
)

// Answer is a decision with the question that it answers.
type Answer struct {
	Class   policy.Class `json:"class"`
	Target  string       `json:"target"` // as it was judged: a real path, host:port, a request or a command
	Allowed bool         `json:"allowed"`
	policy.Decision
	// Ask is the command with which the person can allow it.
	Ask    string `json:"ask,omitempty"`
	inside bool
}

func (a Answer) String() string {
	text := fmt.Sprintf("%s: %s %s\n  %s\n", a.Action, a.Class, printable.Text(a.Target), a.Rule)
	if a.Remedy != "" {
		text += "  " + a.Remedy + "\n"
	}
	if a.Ask != "" && a.inside {
		text += "  ask the person to run, outside the sandbox: " + a.Ask + "\n"
	} else if a.Ask != "" {
		text += "  or run: " + a.Ask + "\n"
	}
	return text
}

// Why decides an act. Only a command or a request may have several words.
func Why(plan *policy.Plan, act string, words []string) (Answer, error) {
	a := Answer{Class: policy.Class(strings.ToLower(act))}
	var err error
	switch a.Class {
	case policy.Read, policy.Write, policy.Delete:
		a.Target, a.Decision, err = whyPath(plan, a.Class, words[0])
	case policy.Net:
		a.Target, a.Decision, err = whyNet(plan, strings.Fields(strings.Join(words, " ")))
	case policy.Run:
		a.Target, a.Decision, err = whyRun(plan, words)
	default:
		err = fmt.Errorf("%q is not an act; use read, write, delete, net, run or env", act)
	}
	if err == nil && len(words) > 1 && a.Class != policy.Run && a.Class != policy.Net {
		err = errors.New("name one target, in quotes if it has spaces")
	}
	a.Allowed = a.Permits()
	return a, err
}

func whyPath(plan *policy.Plan, class policy.Class, name string) (string, policy.Decision, error) {
	if name == "" {
		return "", policy.Decision{}, errors.New("the path is empty")
	}
	if err := abspath.CheckLength(name); err != nil {
		return "", policy.Decision{}, err
	}
	if name == "~" || strings.HasPrefix(name, "~/") {
		name = cmp.Or(os.Getenv("HOME"), plan.Home) + name[1:]
	}
	if !filepath.IsAbs(name) {
		dir, err := os.Getwd()
		if err != nil {
			return "", policy.Decision{}, err
		}
		name = dir + "/" + name
	}
	// A delete removes a link itself; the others act on its target.
	path := realPath(name, class != policy.Delete)
	if class == policy.Read && !exists(path) {
		plan = plan.Outside() // the private HOME has no such file, so the host's is meant
	}
	d := plan.Check(class, path)
	switch path {
	case "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty":
		if class != policy.Delete {
			return path, policy.Decision{Action: policy.Allow, Rule: "a device that every sandbox has (built in)"}, nil
		}
	}
	return path, withReadRules(plan, class, path, d), nil
}

// realPath follows links as the kernel would, in a path whose end need not exist.
func realPath(name string, followLast bool) string {
	follow := links.Follow
	if !followLast {
		follow = links.FollowFolder
	}
	real, _ := follow(strings.TrimRight(name, "/"), func(name, _ string) (string, bool) {
		target, _ := os.Readlink(name)
		return target, true
	})
	return cmp.Or(real, filepath.Clean(name))
}
