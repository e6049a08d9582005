//go:build node

package main

import (
	"strings"
	"testing"
)

func TestTheJavaScriptWorker(t *testing.T) {
	tells(t, "shipping.js", strings.ReplaceAll(story, "GO-", "JS-"))
}
