package container

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/printable"
)

// Pids lists the container's processes, as the host numbers them.
func (c *Container) Pids() ([]int, error) {
	pids, err := c.inner.Processes()
	return append([]int{}, pids...), err
}

// ProcessTable gives the lines of the host's ps that are about pids.
func ProcessTable(pids []int, psOptions []string) (string, error) {
	if len(psOptions) > 0 && psOptions[0] == "--" {
		psOptions = psOptions[1:]
	}
	if len(psOptions) == 0 {
		psOptions = []string{"-ef"}
	}
	ps := exec.Command("ps", psOptions...)
	ps.Stderr = os.Stderr
	output, err := ps.Output()
	if err != nil {
		return "", fmt.Errorf("running ps: %w; --format json needs no ps", err)
	}
	return keepRows(string(output), pids)
}

func keepRows(table string, pids []int) (string, error) {
	heading, rows, _ := strings.Cut(table, "\n")
	column := slices.Index(strings.Fields(heading), "PID")
	if column < 0 {
		return "", errors.New("ps printed no PID column; add pid to its options")
	}
	var kept strings.Builder
	kept.WriteString(heading + "\n")
	for row := range strings.SplitSeq(rows, "\n") {
		if fields := strings.Fields(row); column < len(fields) {
			if pid, err := strconv.Atoi(fields[column]); err == nil && slices.Contains(pids, pid) {
				kept.WriteString(printable.Text(row) + "\n")
			}
		}
	}
	return kept.String(), nil
}
