package policy

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/pelletier/go-toml/v2"
)

func readSchema(t *testing.T) *jsonschema.Schema {
	data, err := os.ReadFile("../packaging/paddock.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal(data, &schema); err != nil {
		t.Fatal(err)
	}
	return &schema
}

func schemaKeys(root, s *jsonschema.Schema, key string) []string {
	if name, ok := strings.CutPrefix(s.Ref, "#/$defs/"); ok {
		s = root.Defs[name]
	}
	if s.Type != "object" {
		return []string{key[1:]}
	}
	if s.Properties == nil {
		return schemaKeys(root, s.AdditionalProperties, key+".*")
	}
	var keys []string
	for name, property := range s.Properties {
		keys = append(keys, schemaKeys(root, property, key+"."+name)...)
	}
	return keys
}

func TestSchemaAndManualHaveEveryKey(t *testing.T) {
	manual, err := os.ReadFile("../docs/policy.md")
	if err != nil {
		t.Fatal(err)
	}
	want := slices.Concat(fileKeys, sectionKeys)
	for _, key := range slices.Concat(want, memberKeys) {
		if !strings.Contains(string(manual), "`"+strings.Replace(key, "*", "NAME", 1)+"`") {
			t.Errorf("docs/policy.md does not have %s", key)
		}
	}
	for _, e := range slices.Concat(protectedFiles, instructionFiles) {
		if !strings.Contains(string(manual), "`"+e.pattern+"`") {
			t.Errorf("docs/policy.md does not list %s as protected", e.pattern)
		}
	}
	for _, key := range slices.Concat(sectionKeys, memberKeys) {
		want = append(want, "roles.*."+key)
	}
	schema := readSchema(t)
	got := schemaKeys(schema, schema, "")
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("\nschema: %v\nparser: %v", got, want)
	}
}

func TestSchemaAgreesWithTheParser(t *testing.T) {
	schema, err := readSchema(t).Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	samples := map[string]bool{
		`write.deny = "a"`: true, `network.publish = 80`: true, `limits = {memory = 2000000, cpus = 0.5, timeout = "1h30m"}`: true,
		`version = 2`: false, `posture = "no"`: false, `write.alow = []`: false, `write.deny = [1]`: false, `network.ask = []`: false,
		`network.publish = [70000]`: false, `limits.memory = "lots"`: false, `limits.timeout = 5`: false, `limits.pids = 0`: false,
		`env.set."A B" = "x"`: false, `[keys.T]`: false, `keys.T.host = "*"`: false, `roles.r.version = 1`: false, `roles.r = 1`: false,
	}
	for _, name := range []string{"testdata/v1.toml", "../docs/policy.md"} {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		blocks := strings.Split(string(data), "```toml\n")
		for _, block := range blocks[min(1, len(blocks)-1):] {
			text, _, _ := strings.Cut(block, "```")
			samples[text] = true
		}
	}
	for text, valid := range samples {
		var value map[string]any
		if err := toml.Unmarshal([]byte(text), &value); err != nil {
			t.Fatal(err)
		}
		_, parseErr := Parse("p.toml", []byte(text))
		if schemaErr := schema.Validate(value); (schemaErr == nil) != valid || (parseErr == nil) != valid {
			t.Errorf("%s\nwant valid = %v; schema: %v; parser: %v", text, valid, schemaErr, parseErr)
		}
	}
}
