// Package compat holds only tests: that what an earlier version stored can still be finished, and that the
// exported API, the command line and the template keep what they have offered. See docs/architecture.md.
package compat
