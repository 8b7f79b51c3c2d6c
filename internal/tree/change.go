package tree

import (
	"maps"
	"reflect"
	"slices"
)

// Change is a new value at a path of keys. A nil Value is a removal.
type Change struct {
	Keys  []string `json:"keys"`
	Value any      `json:"value"`
}

// Diff lists what turns one document into another, table by table, in the order of the keys.
func Diff(before, after Map) (changes []Change) {
	keys := slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after)))
	for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
		table, isTable := after[key].(Map)
		old, wasTable := before[key].(Map)
		switch {
		case isTable && (wasTable || before[key] == nil):
			for _, below := range Diff(old, table) {
				changes = append(changes, Change{append([]string{key}, below.Keys...), below.Value})
			}
		case !reflect.DeepEqual(before[key], after[key]):
			changes = append(changes, Change{[]string{key}, after[key]})
		}
	}
	return changes
}

// Apply makes the change in a document, and the tables on the way to it.
func (c Change) Apply(t Map) {
	last := len(c.Keys) - 1
	for _, key := range c.Keys[:last] {
		if At[Map](t, key) == nil {
			if c.Value == nil {
				return
			}
			t[key] = Map{}
		}
		t = At[Map](t, key)
	}
	if t[c.Keys[last]] = cloneValue(c.Value); c.Value == nil {
		delete(t, c.Keys[last])
	}
}
