package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"reflect"
	"sync"
)

// A message is its fields in order, with varints for numbers, lengths and presence.
// JSON would mangle paths that are not UTF-8, and gob spends 2 ms of a launch on
// describing the types to a peer that is the same program.

var errMalformed = errors.New("malformed message")

func encode(out []byte, v reflect.Value) []byte {
	switch {
	case v.CanInt():
		return binary.AppendVarint(out, v.Int())
	case v.CanUint():
		return binary.AppendUvarint(out, v.Uint())
	}
	switch v.Kind() {
	case reflect.Bool:
		return appendFlag(out, v.Bool())
	case reflect.String:
		return append(binary.AppendUvarint(out, uint64(v.Len())), v.String()...)
	case reflect.Pointer:
		if out = appendFlag(out, !v.IsNil()); !v.IsNil() {
			out = encode(out, v.Elem())
		}
	case reflect.Slice:
		out = binary.AppendUvarint(out, uint64(v.Len()))
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return append(out, v.Bytes()...)
		}
		for i := range v.Len() {
			out = encode(out, v.Index(i))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			out = encode(out, v.Field(i))
		}
	default:
		panic(fmt.Sprintf("a message cannot hold a %s", v.Type()))
	}
	return out
}

func appendFlag(out []byte, set bool) []byte {
	if set {
		return append(out, 1)
	}
	return append(out, 0)
}

// decoder reads zeros once its input has turned out to be malformed.
type decoder struct {
	rest      []byte
	malformed bool
}

func decode(frame []byte) (message Message, err error) {
	d := decoder{rest: frame}
	if d.fill(reflect.ValueOf(&message).Elem()); d.malformed || len(d.rest) > 0 {
		return Message{}, errMalformed
	}
	return message, nil
}

func (d *decoder) number() uint64 {
	value, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.rest, d.malformed = nil, true
		return 0
	}
	d.rest = d.rest[size:]
	return value
}

// length is a count of things that each take at least a byte.
func (d *decoder) length() int {
	count := d.number()
	if count > uint64(len(d.rest)) {
		d.rest, d.malformed = nil, true
		return 0
	}
	return int(count)
}

func (d *decoder) bytes() []byte {
	size := d.length()
	taken := d.rest[:size:size]
	d.rest = d.rest[size:]
	return taken
}

func (d *decoder) fill(v reflect.Value) {
	switch kind := v.Kind(); {
	case v.CanInt():
		zigzag := d.number()
		v.SetInt(int64(zigzag>>1) ^ -int64(zigzag&1))
	case v.CanUint():
		v.SetUint(d.number())
	case kind == reflect.Bool:
		v.SetBool(d.number() != 0)
	case kind == reflect.String:
		v.SetString(string(d.bytes()))
	case kind == reflect.Pointer:
		if d.number() != 0 {
			v.Set(reflect.New(v.Type().Elem()))
			d.fill(v.Elem())
		}
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		v.SetBytes(d.bytes())
	case kind == reflect.Slice:
		count := d.length()
		v.Grow(count)
		v.SetLen(count)
		for i := range count {
			d.fill(v.Index(i))
		}
	case kind == reflect.Struct:
		for i := range v.NumField() {
			d.fill(v.Field(i))
		}
	}
}

// version is a checksum of the messages' fields. A program that uses the Go API can meet a
// paddock binary of another release.
var version = sync.OnceValue(func() uint32 {
	sum := fnv.New32a()
	describe(sum, reflect.TypeFor[Message]())
	return sum.Sum32()
})

func describe(w io.Writer, t reflect.Type) {
	_, _ = w.Write([]byte{byte(t.Kind())})
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice:
		describe(w, t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			field := t.Field(i)
			_, _ = io.WriteString(w, field.Name)
			describe(w, field.Type)
		}
	}
}
