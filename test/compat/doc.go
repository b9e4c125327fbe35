// Package compat tests that what an earlier release stored still opens and finishes, under the same downstream keys.
// See "Compatibility" in docs/architecture.md.
package compat
