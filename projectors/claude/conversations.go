package claude

import (
	"encoding/json"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

var conversations = &spec.Conversations{
	Folder: func(dir string) string { return path.Join("projects", projectFolder(dir)) },
	Near: func(project string) string {
		return path.Join("projects", projectFolder(project)[:min(len(projectFolder(project)), longestName)]) + "*"
	},
	Dir:      func(record tree.Map) string { return tree.At[string](record, "cwd") },
	Portable: portable,
	Resume:   "claude --resume",
}

// longestName is where Claude cuts a project's folder name short, and adds a hash of the whole path.
const longestName = 200

// projectFolder is Claude's name for a working folder, which JavaScript makes from UTF-16 units.
func projectFolder(dir string) string {
	var name strings.Builder
	var hash int32
	for _, unit := range utf16.Encode([]rune(dir)) {
		hash = hash*31 + int32(unit)
		if unit >= 'a' && unit <= 'z' || unit >= 'A' && unit <= 'Z' || unit >= '0' && unit <= '9' {
			name.WriteByte(byte(unit))
		} else {
			name.WriteByte('-')
		}
	}
	if name.Len() <= longestName {
		return name.String()
	}
	return name.String()[:longestName] + "-" + strconv.FormatInt(max(int64(hash), -int64(hash)), 36)
}

// portable keeps what was said. The rest restores modes, scheduled prompts and copies of files.
func portable(record tree.Map) bool {
	delete(record, "permissionMode")
	if kind := tree.At[string](record, "attachment", "type"); kind != "" {
		// The record stays as a link of the chain.
		record["attachment"] = tree.Map{"type": "command_permissions", "allowedTools": []json.RawMessage{}}
	}
	return slices.Contains([]string{"user", "assistant", "attachment", "system", "summary", "custom-title"}, tree.At[string](record, "type"))
}
