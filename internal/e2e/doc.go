// Package e2e tests the library as it is used: real processes under real
// launchers, which get killed, paused, cut off and flooded.
//
// The ranks are copies of the test binary, so -race covers them. Tests that need
// root or a cluster's launcher skip without it, and say so.
//
// GOLCI_LONG_TESTS=1 runs the heavy tests at full size, which takes some minutes
// and 11 GiB of memory. With -v the tests log the times and sizes that they
// measure; the benchmarks report what a job costs when it does nothing.
package e2e
