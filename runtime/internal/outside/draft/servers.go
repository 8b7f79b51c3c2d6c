package draft

import (
	"path/filepath"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/internal/secrets"
	"github.com/paddock-sandbox/paddock/policy/content"
	"github.com/paddock-sandbox/paddock/projectors"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// serverCredentials lists the project's files in which an MCP server has a credential. It leaves out those
// that git tracks: the history shows them anyway, and git would take the redacted content for a change.
func (d *Draft) serverCredentials() (files []string) {
	for _, name := range projectors.ServerFiles() {
		path := filepath.Join(d.Plan.Project, name)
		if data, err := gitrepo.ReadRegular(path, wire.MaxContent); err == nil {
			if _, had := secrets.WithoutServers(name, data); had && !d.tracks(name) {
				files = append(files, path)
			}
		}
	}
	return files
}

func (d *Draft) tracks(name string) bool {
	const maxIndex = 256 << 20
	if d.Repo == nil || len(d.Repo.Checkouts) == 0 {
		return false
	}
	index, _ := gitrepo.ReadRegular(filepath.Join(d.Repo.Checkouts[0].GitDir, "index"), maxIndex)
	return slices.ContainsFunc(content.IndexEntries(index), func(entry content.IndexEntry) bool { return entry.Path == name })
}

func (d *Draft) serverNotices() (notices []string) {
	for _, path := range d.Plan.Redacted {
		if secrets.IsServerFile(path) && d.Agent != "" {
			notices = append(notices, "left out: a server's credential in "+printable.Text(path)+"; have the setting read a variable, and name that in `keys` or env.pass")
		}
	}
	return notices
}
