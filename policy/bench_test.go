package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/policy"
)

// manyRules mixes literal paths, names at any depth and wildcards.
func manyRules(n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, []string{"'src/d%d/gen',\n", "'**/name%d',\n", "'src/d%d/*.gen',\n", "'lib/**/*.x%d',\n"}[i%4], i)
	}
	return "write.deny = [\n" + b.String() + "]\n"
}

func eachSize(b *testing.B, bench func(b *testing.B, text string)) {
	for _, n := range []int{0, 1000, 10_000} {
		b.Run(fmt.Sprintf("rules=%d", n), func(b *testing.B) {
			b.ReportAllocs()
			bench(b, manyRules(n))
		})
	}
}

func BenchmarkParseAndCompile(b *testing.B) {
	eachSize(b, func(b *testing.B, text string) {
		for b.Loop() {
			compile(b, text)
		}
	})
}

func BenchmarkWidenings(b *testing.B) {
	eachSize(b, func(b *testing.B, text string) {
		stack := layers(b, text)
		for b.Loop() {
			policy.Widenings(stack, policy.Options{}, facts())
		}
	})
}

func BenchmarkPlanThroughJSON(b *testing.B) {
	eachSize(b, func(b *testing.B, text string) {
		plan := compile(b, text)
		for b.Loop() {
			roundTrip(b, plan)
		}
	})
}

func BenchmarkCheck(b *testing.B) {
	eachSize(b, func(b *testing.B, text string) {
		plan := compile(b, text)
		for b.Loop() {
			plan.Check(policy.Write, project+"/src/d2/internal/server/handler.go")
		}
	})
}
