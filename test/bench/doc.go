// Package bench measures the product beside a baseline, in one run. It holds benchmarks only, one file for each
// subject, and the tests of the figures that are counts. Run it with `make bench`; docs/performance.md has the results.
//
// A benchmark sizes its own loop, so it runs with -benchtime 1x. It interleaves its subject with the baseline,
// checks that the work was done, and reports rows, which are printed as one table. A missed target fails nothing.
package bench
