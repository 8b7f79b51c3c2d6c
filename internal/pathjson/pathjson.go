// Package pathjson is JSON for values that hold paths, which need not be UTF-8.
//
// encoding/json would turn such a path into another one. Here a stray byte is written as the
// private-use character U+10FF00 plus the byte. A real character of that range is written as its
// four bytes, so every string comes back exactly.
package pathjson

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"unicode/utf8"
)

const (
	base  = 0x10FF00
	first = base + utf8.RuneSelf
)

// Marshal is json.Marshal of Escaped(value).
func Marshal[T any](value T) ([]byte, error) {
	data, err := json.Marshal(value)
	if err == nil && (mayHoldEscapes(data) || bytes.Contains(data, []byte(`\ufffd`)) || bytes.Contains(data, []byte("\ufffd"))) {
		return json.Marshal(Escaped(value))
	}
	return data, err
}

// Unmarshal reads what Marshal wrote.
func Unmarshal[T any](data []byte, into *T) error {
	err := json.Unmarshal(data, into)
	if err == nil && mayHoldEscapes(data) {
		*into = Unescaped(*into)
	}
	return err
}

// mayHoldEscapes spares nearly every value the copy. It looks for the start of the range, also as a surrogate.
func mayHoldEscapes(data []byte) bool {
	return bytes.Contains(data, []byte("\xf4\x8f")) || bytes.Contains(data, []byte(`\ud`)) || bytes.Contains(data, []byte(`\uD`))
}

// Escaped returns a copy whose strings JSON can carry. What marshals itself is left to do so.
func Escaped[T any](value T) T { return converted(value, escape) }

// Unescaped undoes Escaped.
func Unescaped[T any](value T) T { return converted(value, unescape) }

func escape(text string) string {
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r >= first || r == utf8.RuneError && size == 1 {
			r, size = base+rune(text[0]), 1
		}
		out.WriteRune(r)
		text = text[size:]
	}
	return out.String()
}

func unescape(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r >= first {
			out.WriteByte(byte(r - base))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func converted[T any](value T, text func(string) string) T {
	convert(reflect.ValueOf(&value).Elem(), text)
	return value
}

// convert changes v in place, after giving it its own copy of whatever it shares.
func convert(v reflect.Value, text func(string) string) {
	// The exported fields of an embedded struct can be set even if the struct cannot.
	if !v.CanSet() && v.Kind() != reflect.Struct || v.IsZero() || v.Type().Implements(reflect.TypeFor[json.Marshaler]()) {
		return
	}
	copyOf := func(from reflect.Value) reflect.Value {
		to := reflect.New(from.Type()).Elem()
		to.Set(from)
		convert(to, text)
		return to
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(text(v.String()))
	case reflect.Pointer:
		v.Set(copyOf(v.Elem()).Addr())
	case reflect.Struct:
		for i := range v.NumField() {
			convert(v.Field(i), text)
		}
	case reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := range v.Len() {
			convert(v.Index(i), text)
		}
	case reflect.Map:
		entries := reflect.MakeMap(v.Type())
		for key, value := range v.Seq2() {
			entries.SetMapIndex(copyOf(key), copyOf(value))
		}
		v.Set(entries)
	}
}
