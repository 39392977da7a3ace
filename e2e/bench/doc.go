// Package bench measures what midflight costs, beside vegeta and wrk. `make bench` runs it, on Linux.
// docs/performance.md has the method. A target that is missed is reported, and only a measure that is invalid fails.
package bench
