package toolchain

import "testing"

func TestASettingMayGoOnOverLines(t *testing.T) {
	for text, want := range map[string]string{
		"org.gradle.jvmargs=-Xmx1g \\\r\n  -Da=b\r\norg.gradle.caching=true\r\n":             "org.gradle.jvmargs=-Xmx1g -Da=b\norg.gradle.caching=true\n",
		"[global]\nextra-index-url =\n  https://a.test/x\n  https://me:S3CRET@b.test/y\n":    "[global]\nextra-index-url = https://a.test/x https://b.test/y\n",
		"extra-index-url = https://a.test/npm_0123456789abcdefghijklmnop/simple\nother=\\\n": "",
	} {
		if got := keepLines("=", "org.gradle.* extra-index-url")(text); got != want {
			t.Errorf("%q became %q", text, got)
		}
	}
}
