// Package e2e holds the suites that run on real kind clusters. It has no code of its own.
package e2e
