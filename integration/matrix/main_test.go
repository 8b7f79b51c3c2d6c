package main

import (
	"os"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/matrix/internal/machine"
)

// The guests prove their files, so a table that matches the files is the one that `make matrix` prints.
func TestDocsHoldTheTables(t *testing.T) {
	page, err := os.ReadFile("../../docs/kernels.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, folder := range []string{"guests", "boxes"} {
		machines, err := machine.LoadAll(folder)
		if err != nil {
			t.Fatal(err)
		}
		if table := machine.Table(machines); !strings.Contains(string(page), "\n\n"+table+"\n") {
			t.Errorf("docs/kernels.md needs this table of the %s:\n%s", folder, table)
		}
	}
}

func TestOnlyTheResultLinePasses(t *testing.T) {
	if err := verdict("PASS\n" + machine.Passed + "\n"); err != nil {
		t.Error(err)
	}
	for _, printed := range []string{"", "PASS\n", "echo " + machine.Passed + "\n", machine.Passed + "\nlimits: exit status 1\n"} {
		if verdict(printed) == nil {
			t.Errorf("%q passes", printed)
		}
	}
}
