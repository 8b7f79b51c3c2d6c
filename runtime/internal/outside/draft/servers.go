package draft

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/internal/secrets"
	"github.com/paddock-sandbox/paddock/policy/content"
	"github.com/paddock-sandbox/paddock/projectors"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// serverCredentials lists the project's files in which an MCP server or a variable has a credential. It sets
// apart those that git holds as they are, since its objects show them anyway.
func (d *Draft) serverCredentials() (files []string) {
	d.secretsInGit = nil
	for _, name := range projectors.ServerFiles() {
		path := filepath.Join(d.Plan.Project, name)
		data, err := gitrepo.ReadRegular(path, wire.MaxContent)
		if err != nil {
			continue
		}
		if _, had := secrets.WithoutServers(name, data); had && d.staged(name) {
			d.secretsInGit = append(d.secretsInGit, name)
		} else if had {
			files = append(files, path)
		}
	}
	return files
}

func (d *Draft) staged(name string) bool {
	const maxIndex = 256 << 20
	info, err := os.Lstat(filepath.Join(d.Plan.Project, name))
	if err != nil || d.Repo == nil || len(d.Repo.Checkouts) == 0 {
		return false
	}
	index, _ := gitrepo.ReadRegular(filepath.Join(d.Repo.Checkouts[0].GitDir, "index"), maxIndex)
	return slices.ContainsFunc(content.IndexEntries(index), func(entry content.IndexEntry) bool {
		return entry.Path == name && entry.Size == uint32(info.Size()) && time.Unix(int64(entry.Seconds), int64(entry.Nanoseconds)).Equal(info.ModTime())
	})
}

func (d *Draft) serverNotices() (notices []string) {
	for _, path := range d.Plan.Redacted {
		if secrets.IsServerFile(path) && d.Agent != "" {
			notices = append(notices, "left out: a credential in "+printable.Text(path)+"; have the setting read a variable, and name that in `keys` or env.pass")
		}
	}
	for _, name := range d.secretsInGit {
		notices = append(notices, "git holds "+name+", which seems to have a credential, so the sandbox can read that; replace it, and have the setting read a variable")
	}
	return notices
}
