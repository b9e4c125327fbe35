package task

import (
	"regexp"
	"unicode"
	"unicode/utf8"
)

// CheckNewKey is [CheckKey] for a key under which nothing is stored yet. It also refuses one that reads like another
// key: with a space at either end, or a character that cannot be seen. A key that is stored must never be held to it.
func CheckNewKey(field, key string) error {
	if err := CheckKey(field, key); err != nil {
		return err
	}
	const advice = "Remove it: the key would pass for another, and the work could run twice."
	runes := []rune(key)
	for i, r := range runes {
		switch {
		case unicode.IsSpace(r) && i == 0:
			return Invalid("%s starts with a space (%U at character 1). %s", field, r, advice)
		case unicode.IsSpace(r) && i == len(runes)-1:
			return Invalid("%s ends with a space (%U at character %d). %s", field, r, i+1, advice)
		case invisible(r) && !spells(runes, i):
			return Invalid("%s holds the invisible character %U at character %d. %s", field, r, i+1, advice)
		}
	}
	return nil
}

const (
	nonJoiner, joiner     = '\u200C', '\u200D'
	textStyle, emojiStyle = '\uFE0E', '\uFE0F'
	keycap                = '\u20E3'
	blankBraille          = '\u2800'
	ideographicSpace      = '\u3000'
	firstTag, lastTag     = '\U000E0020', '\U000E007F'
)

// invisible counts the spaces that look like U+0020 too.
func invisible(r rune) bool {
	if r == ' ' || r == ideographicSpace || unicode.Is(unicode.Prepended_Concatenation_Mark, r) {
		return false
	}
	return r == blankBraille || unicode.In(r, unicode.Zs, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// joining holds the scripts in which a joiner changes how a word is drawn.
var joining = []*unicode.RangeTable{
	unicode.Arabic, unicode.Syriac, unicode.Nko, unicode.Mongolian, unicode.Devanagari, unicode.Bengali, unicode.Gurmukhi, unicode.Gujarati,
	unicode.Oriya, unicode.Tamil, unicode.Telugu, unicode.Kannada, unicode.Malayalam, unicode.Sinhala, unicode.Myanmar, unicode.Khmer,
}

// regionFlag matches an emoji such as the flag of Scotland, which is spelled with tags.
var regionFlag = regexp.MustCompile(`\x{1F3F4}[\x{E0030}-\x{E0039}\x{E0061}-\x{E007A}]{3,7}\x{E007F}`)

// spells reports whether the invisible character at i is part of a word or an emoji.
func spells(runes []rune, i int) bool {
	if i == 0 {
		return false
	}
	before, r, after := runes[i-1], runes[i], rune(0)
	if i+1 < len(runes) {
		after = runes[i+1]
	}
	letter := func(r rune) bool {
		return unicode.In(r, joining...) && unicode.In(r, unicode.L, unicode.M) && !invisible(r)
	}
	// A code point that Go's tables lack may be a newer emoji.
	picture := func(r rune) bool {
		return r >= utf8.RuneSelf && !invisible(r) && (unicode.In(r, unicode.S, unicode.P) || r == 'ℹ' || (r >= 0x1F000 && r <= 0x1FAFF))
	}
	switch {
	case r == joiner && picture(after):
		return picture(before) || before == emojiStyle
	case r == joiner || r == nonJoiner:
		// Arabic's vowel signs belong to no script, and an Indic word can end in a virama and a joiner.
		mark := unicode.Is(unicode.Mn, before) && !invisible(before)
		return (letter(after) && (letter(before) || mark)) || (mark && letter(before))
	case r == textStyle || r == emojiStyle:
		return picture(before) || after == keycap
	case r >= firstTag && r <= lastTag:
		at := len(string(runes[:i]))
		for _, flag := range regionFlag.FindAllStringIndex(string(runes), -1) {
			if flag[0] < at && at < flag[1] {
				return true
			}
		}
		return false
	}
	return (unicode.Is(unicode.Variation_Selector, r) && unicode.Is(unicode.Han, before)) ||
		(unicode.Is(unicode.Mongolian, r) && unicode.Is(unicode.Mongolian, before) && letter(before))
}
