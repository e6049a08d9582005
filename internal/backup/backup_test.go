package backup

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/streams"
)

var item = streams.Item{Type: streams.ItemWrite, Name: "k", Seq: 1, Data: []byte("any \x00\xff bytes")}

func oneItem(emit func(streams.Item) error) error { return emit(item) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func written(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "new", "backup")
	_, err := Write(dir, oneItem, "secret")
	check(t, err)
	return dir
}

func TestABackupIsPrivateAndReadsAsItWasWritten(t *testing.T) {
	dir := written(t)
	for _, name := range []string{".", manifestFile, itemsFile, CallbackKeyFile} {
		info, err := os.Stat(filepath.Join(dir, name))
		check(t, err)
		if runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", name, info.Mode())
		}
	}
	if _, err := Write(dir, oneItem, ""); err == nil || !strings.Contains(err.Error(), "not empty") {
		t.Errorf("a second backup into the directory gave %v", err)
	}
	b, err := Open(t.Context(), dir)
	check(t, err)
	var got []streams.Item
	check(t, b.Each(t.Context(), func(i streams.Item) error { got = append(got, i); return nil }))
	if b.CallbackKey != "secret" || !reflect.DeepEqual(got, []streams.Item{item}) {
		t.Errorf("got %+v and the key %q", got, b.CallbackKey)
	}
}

func TestAFailedBackupLeavesNothing(t *testing.T) {
	dir, failure := t.TempDir(), errors.New("no answer")
	_, err := Write(dir, func(emit func(streams.Item) error) error { return errors.Join(emit(item), failure) }, "")
	if left, _ := os.ReadDir(dir); !errors.Is(err, failure) || len(left) > 0 {
		t.Errorf("got %v, and the files %v", err, left)
	}
}

func TestABackupThatIsNotWholeIsRefused(t *testing.T) {
	dir := written(t)
	for _, name := range []string{manifestFile, itemsFile, CallbackKeyFile} {
		path := filepath.Join(dir, name)
		whole, err := os.ReadFile(path)
		check(t, err)
		flipped := slices.Clone(whole)
		flipped[len(whole)-5] ^= 1
		for how, data := range map[string][]byte{
			"missing": nil, "empty": {}, "cut": whole[:len(whole)/2], "flipped": flipped, "longer": append(whole, 'x'),
		} {
			check(t, os.RemoveAll(path))
			if data != nil {
				check(t, os.WriteFile(path, data, 0o600))
			}
			if _, err := Open(t.Context(), dir); err == nil {
				t.Errorf("a backup whose %s is %s was taken", name, how)
			}
		}
		check(t, os.WriteFile(path, whole, 0o600))
	}
}
