//go:build !linux

package main

import "errors"

func dropNetwork() error { return errors.ErrUnsupported }
