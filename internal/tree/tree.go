// Package tree handles JSON and TOML documents of other programs, most of whose keys are not ours to know.
package tree

import (
	"bytes"
	"encoding/json"
)

// Map is a document, or a table in one.
type Map = map[string]any

// ParseJSON keeps numbers as they are written. No text is an empty document.
func ParseJSON(data []byte) (Map, error) {
	var t Map
	if len(bytes.TrimSpace(data)) > 0 {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		if err := decoder.Decode(&t); err != nil {
			return nil, err
		}
	}
	if t == nil {
		t = Map{}
	}
	return t, nil
}

// FormatJSON indents a document.
func FormatJSON(t Map) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(t) // what was decoded from JSON always encodes
	return out.Bytes()
}

// At returns the value at a path of keys, or the zero value.
func At[T any](t Map, keys ...string) T {
	for _, key := range keys[:len(keys)-1] {
		t, _ = t[key].(Map)
	}
	value, _ := t[keys[len(keys)-1]].(T)
	return value
}

// Overlay merges top into base, table by table, and shares no table with top.
func Overlay(base, top Map) {
	for key, value := range top {
		table, ok := value.(Map)
		if !ok {
			base[key] = value
			continue
		}
		if At[Map](base, key) == nil {
			base[key] = Map{}
		}
		Overlay(At[Map](base, key), table)
	}
}

// Merge is Overlay, except that lists add up.
func Merge(base, top Map) {
	for key, value := range top {
		switch value := value.(type) {
		case Map:
			if At[Map](base, key) == nil {
				base[key] = Map{}
			}
			Merge(At[Map](base, key), value)
		case []any:
			base[key] = append(At[[]any](base, key), value...)
		default:
			base[key] = value
		}
	}
}

// Strings returns the strings of the list at a path of keys.
func Strings(t Map, keys ...string) (list []string) {
	for _, item := range At[[]any](t, keys...) {
		if text, ok := item.(string); ok {
			list = append(list, text)
		}
	}
	return list
}

// Clone copies a document's tables and lists.
func Clone(t Map) Map {
	clone := Map{}
	for key, value := range t {
		clone[key] = cloneValue(value)
	}
	return clone
}

func cloneValue(value any) any {
	switch value := value.(type) {
	case Map:
		return Clone(value)
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = cloneValue(item)
		}
		return list
	}
	return value
}
