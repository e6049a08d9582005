package main

import (
	"os"
	"strings"
	"testing"
)

func TestTheLoansGoAsTheREADMESays(t *testing.T) {
	readme, err := os.ReadFile("README.md")
	if err != nil {
		t.Fatal(err)
	}
	_, want, _ := strings.Cut(strings.ReplaceAll(string(readme), "\r\n", "\n"), "$ go run ./examples/loan\n")
	want, _, _ = strings.Cut(want, "```")

	var out strings.Builder
	if err := run(t.Context(), &out); err != nil || out.String() != want {
		t.Fatalf("%v\ngot:\n%s\nwant:\n%s", err, &out, want)
	}
}
