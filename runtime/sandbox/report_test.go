package sandbox

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"testing"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

//go:embed testdata/report-v1.json
var reportV1 []byte

func TestVersion1ReportOpensWhole(t *testing.T) {
	var report Report
	decoder := json.NewDecoder(bytes.NewReader(reportV1))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&report); err != nil {
		t.Fatal(err)
	}
	if report.Version != 1 || report.ExitCode != wire.ExitGate || report.CommandExitCode != 3 || len(report.Protections) != 8 ||
		report.Denials[0].Op != "write" || report.Gate.Violations[0].Path != "lefthook.yml" {
		t.Fatalf("got %+v", report)
	}
}
