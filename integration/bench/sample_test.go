//go:build integration

package bench_test

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/paddock-sandbox/paddock/integration/bench/internal/figures"
)

// interleave samples every entrant once a round, and returns the medians. The order is
// shuffled, so that none always pays for the clean-up after another.
func interleave[K comparable](rounds int, entrants []K, sample func(entrant K, round int) (value float64, taken bool)) map[K]float64 {
	order, random := slices.Clone(entrants), rand.New(rand.NewPCG(1, 2))
	samples := map[K][]float64{}
	for round := range rounds {
		random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		for _, entrant := range order {
			if value, taken := sample(entrant, round); taken {
				samples[entrant] = append(samples[entrant], value)
			}
		}
	}
	medians := map[K]float64{}
	for entrant, values := range samples {
		slices.Sort(values)
		medians[entrant] = (values[(len(values)-1)/2] + values[len(values)/2]) / 2
	}
	return medians
}

// sitsOut keeps sandbox-runtime, whose launches would take most of the run, to one round in twenty.
func sitsOut(contender string, round int) bool { return contender == figures.Runtime && round%20 != 0 }

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }

// against makes a row of every contender's figure beside one of them.
func against(base, name, unit string, target figures.Target, medians map[string]float64) figures.Row {
	row := figures.Row{Name: name, Unit: unit, Against: base, Target: target, Cells: map[string]figures.Cell{}}
	for contender, value := range medians {
		if contender != native {
			row.Cells[contender] = figures.Cell{Value: value, Base: medians[base]}
		}
	}
	return row
}
