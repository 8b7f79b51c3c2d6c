package main

import (
	"strings"
	"testing"
)

func TestAccountNeedsEveryTestToPass(t *testing.T) {
	const passed = "--- PASS: TestA (0.00s)\n    --- PASS: TestA/user (0.00s)\n--- PASS: TestAB (0.00s)\nPASS\n"
	if err := account([]string{"TestA", "TestAB", "BenchmarkC"}, passed); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct{ listed, printed, want string }{
		"no tests":        {"BenchmarkC", "PASS\n", "no test matches"},
		"never ran":       {"TestA TestC", passed, "TestC did not pass"},
		"a longer name":   {"TestA", "--- PASS: TestAB (0.00s)\n", "TestA did not pass"},
		"failed":          {"TestA", "--- FAIL: TestA (0.00s)\n    --- PASS: TestA/user (0.00s)\n", "TestA did not pass"},
		"skipped subtest": {"TestA", strings.Replace(passed, "PASS: TestA/", "SKIP: TestA/", 1), "skipped TestA/user"},
	} {
		if err := account(strings.Fields(c.listed), c.printed); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
