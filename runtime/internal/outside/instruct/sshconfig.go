package instruct

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/draft"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

const (
	sshFolder      = "/etc/ssh"
	maxSSHIncludes = 32
	maxSSHConfig   = 1 << 20
)

// copySSHIncludes returns mounts that cover each file that the system's ssh_config includes with
// the user's own copy. In a user namespace root's files seem to be nobody's, and ssh stops at those.
func copySSHIncludes(d *draft.Draft) []wire.Mount {
	if !d.Plan.Host.Namespaces || os.Geteuid() == 0 {
		return nil
	}
	config, _ := gitrepo.ReadRegular(filepath.Join(sshFolder, "ssh_config"), maxSSHConfig)
	var mounts []wire.Mount
	for pending := sshIncludes(config); len(pending) > 0 && len(mounts) < maxSSHIncludes; pending = pending[1:] {
		path := abspath.Real(pending[0])
		isSystem := abspath.Within("/etc", path) || abspath.Within("/usr", path) || abspath.Within("/nix", path)
		if !isSystem || !d.Plan.Check(policy.Read, path).Permits() || slices.ContainsFunc(mounts, func(m wire.Mount) bool { return m.Path == path }) {
			continue
		}
		content, err := gitrepo.ReadRegular(path, maxSSHConfig)
		copied := filepath.Join(d.Layout.Run.Host, "ssh-include-"+strconv.Itoa(len(mounts)))
		if err == nil && os.WriteFile(copied, content, 0o600) == nil {
			mounts = append(mounts, wire.Mount{Path: path, Source: copied})
			pending = append(pending, sshIncludes(content)...)
		}
	}
	return mounts
}

func sshIncludes(config []byte) []string {
	var files []string
	for line := range strings.Lines(string(config)) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\r\n=\"", r) })
		if len(words) == 0 || !strings.EqualFold(words[0], "Include") {
			continue
		}
		for _, pattern := range words[1:] {
			if !filepath.IsAbs(pattern) {
				pattern = filepath.Join(sshFolder, pattern)
			}
			matches, _ := filepath.Glob(pattern)
			files = append(files, matches...)
		}
	}
	return files
}
