// Package faults tests every kind of fault on one real three-node cluster. It needs Docker, and fails without it:
//
//	scripts/with-engine go test ./e2e/faults
//
// With -v it prints what clients and the API saw of each. -args -hold=1m keeps each lasting fault in force that long.
package faults
