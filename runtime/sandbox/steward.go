package sandbox

import (
	"path/filepath"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/container"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/launch"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/reportfile"
)

// RunSteward is the process that paddock-oci leaves on the host for a container. It is no part of the API.
func RunSteward(process container.Steward) error {
	return launch.RunSteward(process, func(folder string, outcome *launch.Outcome) (string, error) {
		path := filepath.Join(folder, "report.json")
		file, err := reportfile.Open(path)
		if err == nil {
			_, err = writeReport(file, outcome)
		}
		return path, err
	})
}
