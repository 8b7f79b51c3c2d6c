//go:build integration

package oci

import (
	"slices"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// BenchmarkRun times `run` of true under each runtime in turn, and reports medians and their ratios to runc.
func BenchmarkRun(b *testing.B) {
	w := rig.New(b, rig.AsRoot)
	d := direct{w}
	launches := variants(b)
	bundles, times := make([]string, len(launches)), make([][]time.Duration, len(launches))
	for i := range launches {
		launches[i] = launches[i].of("/bin/true")
		bundles[i] = d.bundle(launches[i])
	}
	for round := 0; b.Loop(); round++ {
		for turn := range launches {
			i := (round + turn) % len(launches)
			run := d.command(launches[i].runtime, "run", "--bundle", bundles[i], launches[i].id)
			began := time.Now()
			w.Run(run).OK()
			times[i] = append(times[i], time.Since(began))
		}
	}
	b.ReportMetric(0, "ns/op")
	for i, l := range launches {
		b.ReportMetric(median(times[i])*1e3, l.name()+"-ms")
		if i > 0 {
			b.ReportMetric(median(times[i])/median(times[0]), l.name()+"/runc")
		}
	}
}

func median(times []time.Duration) float64 {
	return slices.Sorted(slices.Values(times))[len(times)/2].Seconds()
}
