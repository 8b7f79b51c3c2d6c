package wire

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func pair(tb testing.TB) (ours, theirs *Conn) {
	tb.Helper()
	ours, file, err := Pair()
	if err == nil {
		theirs, err = FromFile(file)
	}
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { ours.Close(); theirs.Close() })
	return ours, theirs
}

func TestBytesAndFilesStayWithTheirMessage(t *testing.T) {
	ours, theirs := pair(t)
	argv := []string{"caf\xe9", "", strings.Repeat("x", 3<<20)}
	go func() {
		for id := range 3 {
			_ = ours.Send(Message{ID: id, Spawn: &Spawn{Argv: argv}}, slices.Repeat([]*os.File{os.Stderr}, id)...)
		}
		_ = ours.Send(Message{Closing: &Closing{}})
	}()
	for id := range 3 {
		message, files, err := theirs.Receive()
		if err != nil || message.ID != id || len(files) != id || !slices.Equal(message.Spawn.Argv, argv) {
			t.Fatalf("message %d came as %d with %d files: %v", id, message.ID, len(files), err)
		}
		CloseAll(files)
	}
	if message, _, err := theirs.Receive(); err != nil || message.Closing == nil {
		t.Fatalf("a message with only zero values came as %+v: %v", message, err)
	}
}

// fill gives every field a value of its own.
func fill(v reflect.Value, next *int) {
	*next++
	switch kind := v.Kind(); {
	case v.CanInt():
		v.SetInt(int64(-*next))
	case v.CanUint():
		v.SetUint(uint64(*next))
	case kind == reflect.Bool:
		v.SetBool(true)
	case kind == reflect.String:
		v.SetString(fmt.Sprint("\xff", *next))
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), next)
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), next)
	case kind == reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), next)
		}
	}
}

func TestEveryFieldArrives(t *testing.T) {
	var sent Message
	fill(reflect.ValueOf(&sent).Elem(), new(int))
	if got, err := decode(encode(nil, reflect.ValueOf(sent))); err != nil || !reflect.DeepEqual(got, sent) {
		t.Fatalf("sent %+v, got %+v: %v", sent, got, err)
	}
}

func FuzzDecode(f *testing.F) {
	var full Message
	fill(reflect.ValueOf(&full).Elem(), new(int))
	f.Add(encode(nil, reflect.ValueOf(full)))
	f.Fuzz(func(t *testing.T, frame []byte) {
		message, err := decode(frame)
		if err != nil {
			return
		}
		if again, err := decode(encode(nil, reflect.ValueOf(message))); err != nil || !reflect.DeepEqual(again, message) {
			t.Fatalf("%+v came back as %+v: %v", message, again, err)
		}
	})
}
