package audit

import (
	"context"
	"fmt"
	"slices"

	"github.com/foldgraph/foldgraph/events"
)

// export verifies a file one family at a time, and keeps nothing of one that is sound.
func (v *verifier) export(ctx context.Context) error {
	v.addMiscount()
	if v.Thread != "" {
		family, err := v.file.familyOf(events.KeyOf(v.Thread))
		if err != nil {
			return err
		}
		return v.inFamily(family, func() error { return v.named(ctx) })
	}
	for family, err := range v.file.Families(ctx) {
		if err == nil {
			err = v.inFamily(family, func() error { return v.eachOf(ctx, family) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (v *verifier) eachOf(ctx context.Context, family *Family) error {
	for _, t := range family.threads {
		if _, err := v.one(ctx, t.key, t.id); err != nil {
			return err
		}
	}
	return nil
}

func (v *verifier) addMiscount() {
	if v.file.miscount != nil {
		v.report.Faults = append(v.report.Faults, *v.file.miscount)
	}
}

// inFamily calls verify with a family's proofs, and adds what the file shows of its lines. A store has no family.
func (v *verifier) inFamily(family *Family, verify func() error) error {
	if family == nil {
		return verify()
	}
	v.family = family
	if v.seals != nil {
		if err := v.seals.readProofs(family); err != nil {
			return err
		}
	}
	before := len(v.report.Faults)
	if err := verify(); err != nil {
		return err
	}
	for _, damage := range family.damage {
		v.addDamage(damage, before)
	}
	return nil
}

// addDamage looks at the faults from a position on. Where the chain has one too,
// the file can say which line was edited.
func (v *verifier) addDamage(damage Finding, from int) {
	at := slices.IndexFunc(v.report.Faults[from:], func(f Finding) bool { return f.Key == damage.Key })
	if at < 0 {
		v.report.Faults = append(v.report.Faults, damage)
	} else if fault := &v.report.Faults[from+at]; damage.Line < fault.Line {
		fault.Cause = fmt.Sprintf("%s; so at line %d, %s", damage.Cause, fault.Line, fault.Cause)
		fault.Step, fault.Line = damage.Step, damage.Line
	}
}
