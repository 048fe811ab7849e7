// Package race shows the race detector the ordering that messages create. It
// sees none through mapped memory or raw system calls, and would otherwise
// report correct programs whose ranks share a process.
package race
