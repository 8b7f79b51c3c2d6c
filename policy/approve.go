package policy

import (
	"fmt"

	"github.com/paddock-sandbox/paddock/policy/internal/flattoml"
)

// approveDependencies lets plain registry dependencies in a package.json change without a proposal.
const approveDependencies = "dependencies"

func checkApproval(kind string) error {
	if kind != approveDependencies {
		return fmt.Errorf("%q is not a kind of change that can be approved ahead; the only one is %q", kind, approveDependencies)
	}
	return nil
}

func approvalValue(v flattoml.Value) (string, error) {
	kind, err := textValue(v)
	if err != nil {
		return "", err
	}
	return kind, checkApproval(kind)
}
