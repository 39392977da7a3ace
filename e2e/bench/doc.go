// Package bench measures what midflight costs, beside vegeta and wrk. `make bench` runs it, on Linux.
// docs/performance.md has the method. A benchmark fails if it misses its target, or if its measure is invalid.
package bench
