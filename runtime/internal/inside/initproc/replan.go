package initproc

import (
	"encoding/json"
	"fmt"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

func readPlan(data []byte) (*policy.Plan, error) {
	plan := new(policy.Plan)
	if err := json.Unmarshal(data, plan); err != nil {
		return nil, fmt.Errorf("reading the plan: %w", err)
	}
	return plan.Inside(), nil
}

// replan puts another plan in force for the broker and the guard.
func (s *supervisor) replan(request *wire.Replan) error {
	plan, err := readPlan(request.Plan)
	if err != nil {
		return err
	}
	// The first plan is read in the background, and must not overtake this one.
	if _, err := s.handlers(); err != nil {
		return err
	}
	s.plan.Store(plan)
	s.broker.Replan(plan)
	s.broker.Mounted(plan.Enforcement().Brokered)
	return nil
}
