package step

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Change is an author's word on how the agent's steps differ from an earlier version's. A renaming has both names,
// a retirement only From, and an addition only To. A name that ends in * stands for all that start as it does.
type Change struct{ From, To string }

// Changes is all that an agent declares.
type Changes []Change

// inputMark separates the name of a record from the digest of the input by which it is known.
const inputMark = "#"

var inputSuffix = regexp.MustCompile("^" + inputMark + "[0-9a-f]{32}$")

// match reports whether name is one that pattern stands for, and returns the part of it that pattern leaves open.
func match(pattern, name string) (rest string, ok bool) {
	stem, family := strings.CutSuffix(pattern, "*")
	rest, ok = strings.CutPrefix(name, stem)
	return rest, ok && pattern != "" && (family || rest == "" || inputSuffix.MatchString(rest))
}

func matches(pattern, name string) bool {
	_, ok := match(pattern, name)
	return ok
}

// Check refuses declarations that say nothing, or that would switch the checks of a replay off.
func (cs Changes) Check() error {
	for i, c := range cs {
		switch {
		case c.From == c.To:
			return fmt.Errorf("Agent.Changes[%d] needs a name, and a renaming needs two that differ", i)
		case c.From == "*" || c.To == "*":
			return fmt.Errorf("Agent.Changes[%d] is for every step; name the step, or the start of a family, as in pay/*", i)
		case c.From != "" && c.To != "" && strings.HasSuffix(c.From, "*") != strings.HasSuffix(c.To, "*"):
			return fmt.Errorf("Agent.Changes[%d] renames %q to %q; either both names end in *, or neither", i, c.From, c.To)
		}
	}
	return nil
}

// formerNames returns the names that a step has had, the latest first.
func (cs Changes) formerNames(name string) (former []string) {
	left := slices.Clone(cs)
	for {
		i := slices.IndexFunc(left, func(c Change) bool { return c.From != "" && matches(c.To, name) })
		if i < 0 {
			return former
		}
		rest, _ := match(left[i].To, name)
		name = strings.TrimSuffix(left[i].From, "*") + rest
		former, left = append(former, name), slices.Delete(left, i, i+1)
	}
}

// givenUp reports whether name is the old one of a renaming.
func (cs Changes) givenUp(name string) bool {
	return slices.ContainsFunc(cs, func(c Change) bool { return c.To != "" && matches(c.From, name) && !matches(c.To, name) })
}

// retired reports whether the step that is stored under name has been retired, under that name or a later one.
func (cs Changes) retired(name string) bool {
	for i, c := range cs {
		rest, ok := match(c.From, name)
		if ok && (c.To == "" || slices.Delete(slices.Clone(cs), i, i+1).retired(strings.TrimSuffix(c.To, "*")+rest)) {
			return true
		}
	}
	return false
}

// added reports whether the step has been added, under this name or an earlier one.
func (cs Changes) added(name string) bool {
	return slices.ContainsFunc(append(cs.formerNames(name), name), func(name string) bool {
		return slices.ContainsFunc(cs, func(c Change) bool { return c.From == "" && matches(c.To, name) })
	})
}
