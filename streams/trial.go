package streams

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// TryDefinitions stores definitions, by version, and calls use. If that fails, it takes
// back those that it has added and that no record or deployment has named meanwhile.
func (s *Store) TryDefinitions(ctx context.Context, definitions map[string][]byte, use func() error) error {
	reached := make([]uint64, len(s.streams))
	if _, err := s.advance(ctx, reached); err != nil {
		return err
	}
	added, err := s.addDefinitions(ctx, definitions)
	if err == nil {
		err = use()
	}
	if err == nil { // another trial may have taken one back
		if _, err = s.addDefinitions(context.WithoutCancel(ctx), definitions); err != nil {
			return fmt.Errorf("the events are stored, but a definition may not be; run replay verify: %w", err)
		}
		return nil
	}
	if left := s.takeBack(context.WithoutCancel(ctx), added, reached); left != nil {
		return errors.Join(err, fmt.Errorf("a graph's definition may remain: %w", left))
	}
	return err
}

// addDefinitions returns those that the store lacked, even if it fails.
func (s *Store) addDefinitions(ctx context.Context, definitions map[string][]byte) (map[string][]byte, error) {
	added := map[string][]byte{}
	for version, data := range definitions {
		_, err := s.Definition(ctx, version)
		if errors.Is(err, ErrNotFound) {
			added[version], err = data, s.PutDefinition(ctx, version, data)
		}
		if err != nil {
			return added, err
		}
	}
	return added, nil
}

// takeBack looks for users again after the removal. One who comes later finds the
// definition gone, since each stores it again after first naming it.
func (s *Store) takeBack(ctx context.Context, added map[string][]byte, reached []uint64) error {
	if len(added) == 0 {
		return nil
	}
	if _, err := s.takeNamed(ctx, added, reached); err != nil {
		return err
	}
	removed := maps.Clone(added)
	var err error
	for version := range removed {
		err = errors.Join(err, s.purge(ctx, s.names.dataStream(), s.names.definition(token(version)), everything))
	}
	needed, unsure := s.takeNamed(ctx, added, reached)
	if unsure != nil {
		needed = removed
	}
	_, lost := s.addDefinitions(ctx, needed)
	return errors.Join(err, unsure, lost)
}

// takeNamed moves out of definitions those that a deployment names, or a record past reached.
func (s *Store) takeNamed(ctx context.Context, definitions map[string][]byte, reached []uint64) (map[string][]byte, error) {
	sources, err := s.advance(ctx, reached)
	if err != nil {
		return nil, err
	}
	named := map[string][]byte{}
	note := func(data []byte) {
		for _, version := range slices.Collect(maps.Keys(definitions)) {
			if bytes.Contains(data, []byte(version)) {
				named[version] = definitions[version]
				delete(definitions, version)
			}
		}
	}
	s.yieldEntries(ctx, sources, func(e Entry, failure error) bool {
		if err = failure; !e.Write {
			note(e.Data)
		}
		return err == nil
	})
	for m, failure := range s.messages(ctx, s.names.dataStream(), s.names.deployment("*"), 0) {
		err = errors.Join(err, failure)
		note(m.data)
	}
	return named, err
}
