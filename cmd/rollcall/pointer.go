package main

import "rollcall/internal/cloud/ssmparam"

// pointerName checks a --parameter that may have been left out.
func pointerName(written string) (string, error) {
	if written == "" {
		return "", nil
	}
	name, err := ssmparam.Name(written)
	if err != nil {
		return "", usagef("--parameter: %w", err)
	}
	return name, nil
}
