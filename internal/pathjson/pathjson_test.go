package pathjson

import (
	"reflect"
	"testing"
	"unicode/utf8"
)

type record struct {
	Name  string
	List  []string
	Links map[string]string
	Next  *record
}

func holding(text string) record {
	return record{Name: text, List: []string{text}, Links: map[string]string{text: text}, Next: &record{Name: text}}
}

func FuzzEveryStringComesBack(f *testing.F) {
	for _, text := range []string{"", "café", "caf\xe9", "\ufffd", `\ufffd`, "\U0010ffe9", "\U0010ff7f\xf4\x8f\xbf", "\x00\xed\xb3\xa9"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		sent, got := holding(text), record{}
		data, err := Marshal(sent)
		if err == nil {
			err = Unmarshal(data, &got)
		}
		if want := holding(text); err != nil || !utf8.Valid(data) || !reflect.DeepEqual(got, want) || !reflect.DeepEqual(sent, want) {
			t.Errorf("%q came back from %s as %#v, and left %#v: %v", text, data, got, sent, err)
		}
	})
}

func TestTheStoredForm(t *testing.T) {
	if data, _ := Marshal("é\xe9"); string(data) != "\"é\U0010ffe9\"" {
		t.Errorf("got %+q", data)
	}
	// As other encoders spell it.
	for _, data := range []string{`"\udbff\udfe9"`, `"\uDBFF\uDFE9"`} {
		var got string
		if err := Unmarshal([]byte(data), &got); err != nil || got != "\xe9" {
			t.Errorf("%s: got %q, %v", data, got, err)
		}
	}
}
