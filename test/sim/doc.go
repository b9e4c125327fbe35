// Package sim holds the deterministic simulation: the real service, runner, stream handler, sweep and
// deliverer, in a world whose clock, scheduling and faults all follow from one seed.
//
// Each invocation of a function is a process, and all that a process does to the outside is a call that
// blocks until the scheduler answers it. The scheduler acts only when every goroutine is blocked
// (testing/synctest tells), and answers one call at a time. A judge sees each write, effect, delivery and
// reply as it happens, and holds it against the guarantees.
//
//	go test ./test/sim                                 the fixed set
//	go test ./test/sim -run Schedules -seeds 100000    more
//	go test ./test/sim -run Schedules -seed 42         one, printed step by step
//
// -failfast stops at the first schedule that breaks a guarantee. test/mutants shows that the judge can fail.
package sim
