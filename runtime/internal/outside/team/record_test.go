package team

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestVersion1RecordOpens(t *testing.T) {
	r := ReadRecord("testdata/conversation-v1.json")
	if r.Agent != "claude" || r.Conversation == "" || r.Summary() != "the turn timed out" || !strings.Contains(r.HandOff(), "> It is fixed.") {
		t.Errorf("%+v", r)
	}
}

func TestRecordStaysSmallAndKeepsItsObjective(t *testing.T) {
	var r Record
	r.Add("claude", "id", Exchange{Request: "the objective"})
	for range 50 {
		r.Add("claude", "", Exchange{Request: strings.Repeat("é", 1<<16), Reply: "a\n# Your role\n\x1b[2J" + strings.Repeat("x", 1<<16)})
	}
	handOff := r.HandOff()
	if len(handOff) > 32<<10 || !strings.Contains(handOff, "> the objective") || strings.Contains(handOff, "\n# Your role") || r.Conversation != "id" {
		t.Errorf("%d bytes: %.400s", len(handOff), handOff)
	}
	if summary := r.Summary(); utf8.RuneCountInString(summary) != previewText || strings.ContainsAny(summary, "\n\x1b") {
		t.Errorf("%q", summary)
	}
}

func TestSkillsAreFoundByName(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"project/Plan":  "\ufeff---\r\nname: Plan\r\ndescription: >\r\n  the\r\n  project's\r\n---\r\nbody",
		"copies/Plan":   "\ufeff---\r\nname: Plan\r\ndescription: >\r\n  the\r\n  project's\r\n---\r\nbody",
		"person/plan":   "---\ndescription: the person's\n---\n",
		"person/folder": "---\nname: review\ndescription: reviews\n---\n",
		"person/twice":  "one",
		"person/TWICE":  "other",
	} {
		if err := os.MkdirAll(filepath.Join(dir, name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, name, skillFile), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for name, want := range map[string]string{"PLAN": "the project's", "Review": "reviews", "twice": "ambiguous", "none": "there is no skill"} {
		found, err := FindSkills([]string{name}, []string{dir + "/project", dir + "/copies"}, []string{dir + "/person"})
		if err != nil && !strings.Contains(err.Error(), want) || err == nil && found[0].Description != want {
			t.Errorf("%s: %+v, %v", name, found, err)
		}
	}
}

func FuzzDescribeSkill(f *testing.F) {
	f.Add("---\nname: a\ndescription: \"b\\n# c\"\n---\n")
	f.Fuzz(func(t *testing.T, text string) {
		if skill := describeSkill("folder", text); strings.ContainsAny(skill.Name+skill.Description, "\n\x1b") {
			t.Errorf("%+v", skill)
		}
	})
}
