//go:build !linux

package main

const hasUsage = false

// usageOf knows nothing on this system, and the report says so.
func usageOf(int) (usage, error) { return usage{}, nil }

// checkDescriptors leaves it to the first connection past the limit to say so.
func checkDescriptors(int) error { return nil }
