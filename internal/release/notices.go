package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var noticeName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)([-._][^.]*)?(\.md|\.txt)?$`)

// notices gathers the licence and notice files of Go and of every package that
// the commands link, from the package's directory up to its module's.
func (t target) notices() ([]byte, error) {
	goRoot, err := t.goTool("env", "GOROOT")
	if err != nil {
		return nil, err
	}
	const format = "{{if and .Module (not .Module.Main)}}{{.Module.Path}} {{.Module.Version}}\t{{.Module.Dir}}\t{{.Dir}}{{end}}"
	listing, err := t.goTool("list", "-deps", "-f", format, commandPath)
	if err != nil {
		return nil, err
	}
	files := map[string][]string{"Go": noticesIn(goRoot)}
	for line := range strings.Lines(listing) {
		parts := strings.Split(strings.TrimSpace(line), "\t")
		if len(parts) != 3 {
			continue
		}
		for name, dir := parts[0], parts[2]; len(dir) >= len(parts[1]); dir = filepath.Dir(dir) {
			files[name] = append(files[name], noticesIn(dir)...)
		}
	}
	text := []byte("These programs include the following software, under the terms given with each.\n")
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if len(files[name]) == 0 {
			return nil, fmt.Errorf("%s has no licence file, so it cannot be shipped", name)
		}
		for _, path := range slices.Compact(slices.Sorted(slices.Values(files[name]))) {
			notice, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			text = fmt.Appendf(text, "\n==== %s: %s ====\n\n%s\n", name, filepath.Base(path), notice)
		}
	}
	return text, nil
}

func noticesIn(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir) // a module that ends up with none is reported
	for _, entry := range entries {
		if !entry.IsDir() && noticeName.MatchString(entry.Name()) && filepath.Ext(entry.Name()) != ".go" {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}
