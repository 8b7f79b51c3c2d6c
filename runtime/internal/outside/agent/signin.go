package agent

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

// signIn is a run of the agent's command to log in or out. It works on a copy of the host's login, in a folder
// that ends with the run. The host gets what it changed, and only if it succeeds.
type signIn struct {
	login  loginFile
	folder string
	files  []spec.SignInFile
	// before is what each file held at the start.
	before []tree.Map
}

func (s *Setup) beginSignIn(dir folder, r Request) error {
	n := s.needs
	s.signIn = &signIn{login: loginFile{n.agent.Login, n.launch.hostFolder(n.agent)}, folder: n.launch.Layout.Agent.Host, files: n.SignIn}
	for _, file := range n.SignIn {
		// A damaged login is a reason to log in again.
		host, _ := readJSON(file.Host)
		content := loginPart(host, file)
		if s.signIn.before = append(s.signIn.before, content); len(content) > 0 {
			if err := dir.write(file.Name, tree.FormatJSON(content)); err != nil {
				return err
			}
		}
	}
	// The agent starts a browser by name, so nothing that an earlier sandbox wrote may be on the way.
	path := slices.DeleteFunc(filepath.SplitList(r.Env.Get("PATH")), func(entry string) bool {
		return !filepath.IsAbs(entry) || r.Plan.Check(policy.Write, entry).Permits() || strings.HasPrefix(entry, r.Env.Get("HOME")+"/") && !exists(entry)
	})
	s.Env = append(s.Env, "HOME="+filepath.Join(n.launch.Layout.Agent.Inside, "home"), "PATH="+strings.Join(path, ":"))
	return dir.makeDir("home")
}

func loginPart(content tree.Map, file spec.SignInFile) tree.Map {
	content = tree.Clone(content)
	maps.DeleteFunc(content, func(key string, _ any) bool { return file.Keys != nil && !slices.Contains(file.Keys, key) })
	return content
}

func (s *signIn) finish() error {
	dir, err := openFolder(s.folder)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := os.MkdirAll(s.login.folder, 0o700); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), renewLimit)
	defer cancel()
	unlock, err := s.login.lock(ctx)
	if err != nil {
		return fmt.Errorf("your login was not changed: %w", err)
	}
	defer unlock()
	for i, file := range s.files {
		after, err := tree.ParseJSON(dir.read(file.Name, maxFile))
		if after = loginPart(after, file); err == nil && !reflect.DeepEqual(after, s.before[i]) {
			err = applyChanges(file, s.before[i], after)
		}
		if err != nil {
			return fmt.Errorf("your login in %s was not changed: %w", file.Host, err)
		}
	}
	return nil
}

// applyChanges leaves the other keys as the host has them by now.
func applyChanges(file spec.SignInFile, before, after tree.Map) error {
	host, err := readJSON(file.Host)
	if err != nil && file.Keys != nil {
		return err
	}
	host = tree.Clone(host)
	maps.DeleteFunc(host, func(key string, _ any) bool {
		_, had := before[key]
		_, has := after[key]
		return had && !has
	})
	for key, value := range after {
		if old, had := before[key]; !had || !reflect.DeepEqual(value, old) {
			host[key] = value
		}
	}
	return writeJSON(file.Host, host)
}
