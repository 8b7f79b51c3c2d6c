package policy

import (
	"fmt"
	"slices"
	"strings"
)

// unknownKey names the likeliest fix. shape is the key as shapeOf gives it.
func unknownKey(parts []string, shape string) error {
	written := strings.Join(parts, ".")
	known := slices.Concat(fileKeys, sectionKeys, memberKeys)
	var inside []string
	for _, key := range known {
		if strings.HasPrefix(key, shape+".") {
			inside = append(inside, strings.Replace(key, "*", "NAME", 1))
		}
	}
	if len(inside) > 0 {
		return fmt.Errorf("%s is a table; set %s", written, strings.Join(inside, " or "))
	}
	for _, key := range known {
		if strings.HasSuffix(shape, "."+key) {
			return fmt.Errorf("unknown key %q; %s belongs above the first [table]", written, key)
		}
	}
	if shape == "network.ask" {
		return fmt.Errorf("unknown key %q; a connection cannot prompt, so use network.allow or network.deny", written)
	}
	table, rest, dotted := strings.Cut(shape, ".")
	switch table {
	case "net", "hosts":
		table = "network"
	case "run", "exec", "bash", "shell":
		table = "commands"
	case "edit":
		table = "write"
	case "environment":
		table = "env"
	}
	if dotted {
		table += "." + rest
	}
	tables := []string{"roles", "read", "write", "delete", "commands", "network", "env", "limits", "keys"}
	if guess := nearest(table, slices.Concat(known, tables)); guess != "" {
		return fmt.Errorf("unknown key %q; did you mean %s?", written, strings.Replace(guess, "*", "NAME", 1))
	}
	return fmt.Errorf("unknown key %q; a policy has version, posture, orchestrator, protect, %s", written, strings.Join(tables, ", "))
}

// nearest returns the candidate that word is most likely a slip for, or "".
func nearest(word string, candidates []string) string {
	if len(word) > 128 {
		return ""
	}
	best, limit := "", max(2, len(word)/3)+1
	for _, candidate := range candidates {
		if d := editDistance(word, candidate); d < limit {
			best, limit = candidate, d
		}
	}
	return best
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
