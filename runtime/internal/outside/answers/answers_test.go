package answers

import (
	"slices"
	"testing"
)

func TestAnswersOfVersion1OpenInAnyWorkTree(t *testing.T) {
	permits, err := Store{file: "testdata/answers-v1.json", project: "/home/u/other-tree"}.List()
	var got []string
	for _, permit := range permits {
		got = append(got, permit.Words())
	}
	if want := []string{"read /opt", "write /home/u/other-tree/docs", "net example.net"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
