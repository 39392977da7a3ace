// Package release finds charts by reference, installs, upgrades and rolls them back with
// the Helm SDK, and applies the manifests that live outside a chart.
//
// Helm and client-go log through process-wide loggers. Importing this package turns klog
// off and drops Helm's lines, and only Helm's, from the standard logger.
package release
